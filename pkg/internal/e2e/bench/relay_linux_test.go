package bench

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// onRawTerminal starts a script in raw mode, and returns the user's end of the terminal once it runs.
func onRawTerminal(w *harness.Workspace, ask, script string) *os.File {
	cmd := w.Cmd("nd7", "run", "--quiet", "--ask="+ask, "sh", "-c", "stty raw -echo; printf @; "+script)
	tty, err := pty.Start(cmd)
	w.Must(err)
	w.T.Cleanup(func() {
		_ = tty.Close()
		_ = cmd.Wait() // The hang-up ends it.
	})
	for first := []byte{0}; first[0] != '@'; {
		_, err := tty.Read(first)
		w.Must(err)
	}
	return tty
}

// The control is a session without the relay.
func BenchmarkRelay(b *testing.B) {
	w := benchWorkspace(b)
	echo := func(ask string) func() float64 {
		tty := onRawTerminal(w, ask, "cat")
		return func() float64 {
			time.Sleep(2 * time.Millisecond) // Every goroutine is asleep by then, as between two keys.
			began := time.Now()
			_, err := tty.WriteString("k")
			w.Must(err)
			_, err = tty.Read([]byte{0})
			w.Must(err)
			return time.Since(began).Seconds() * 1e3
		}
	}
	m := medians(1000, echo("false"), echo("true"))
	b.ReportMetric(m[1]-m[0], "added-ms")

	for name, line := range map[string]string{
		"text":     strings.Repeat("plain text ", 7) + "\r\n",
		"coloured": strings.Repeat("\x1b[38;5;208mcoloured\x1b[39m text ", 5) + "\r\n",
	} {
		content := strings.Repeat(line, 64e6/len(line))
		w.Write(name, content)
		throughput := func(ask string) func() float64 {
			tty := onRawTerminal(w, ask, "while head -c1 >/dev/null && cat "+name+"; do :; done")
			return func() float64 {
				began := time.Now()
				_, err := tty.WriteString("k")
				w.Must(err)
				_, err = io.CopyN(io.Discard, tty, int64(len(content)))
				w.Must(err)
				return float64(len(content)) / 1e6 / time.Since(began).Seconds()
			}
		}
		m = medians(3, throughput("false"), throughput("true"))
		b.ReportMetric(m[0], name+"-direct-MB/s")
		b.ReportMetric(m[1], name+"-MB/s")
	}
}
