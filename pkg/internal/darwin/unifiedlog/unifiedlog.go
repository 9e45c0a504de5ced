// Package unifiedlog reads what Seatbelt reports of one session from the system log
// of macOS. It is portable so that every system tests it.
package unifiedlog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Program is the system's reader of the log.
const Program = "/usr/bin/log"

// Permitted reports whether the account may stream the log, which takes an admin.
func Permitted() bool {
	const admin = 80
	groups, _ := os.Getgroups()
	return os.Getuid() == 0 || slices.Contains(groups, admin)
}

// Report is an action that the kernel logged as allowed or denied.
type Report struct {
	policy.Action
	Allowed bool
}

// The shell ends the reader when its input closes, so that none outlives a killed nd7.
const script = `"$@" & exec >/dev/null 2>&1; read -r _; kill $!`

// Stream calls each for every report that ends in tag. It returns once the log
// reader has started. stop ends the reader, and returns an error if it had
// exited early.
func Stream(program, tag string, each func(Report)) (stop func() error, err error) {
	// Any process can write to the log, but only the kernel as process 0.
	predicate := fmt.Sprintf(`processID == 0 AND eventMessage ENDSWITH %q`, tag)
	cmd := exec.Command("/bin/sh", "-c", script, "sh", program, "stream", "--style", "ndjson", "--predicate", predicate)
	var stderr bytes.Buffer
	cmd.Dir = "/"
	cmd.Env = []string{}
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	in, err1 := cmd.StdinPipe()
	out, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		return nil, err
	}
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		defer in.Close()
		lines := bufio.NewReader(out)
		_, _ = lines.Peek(1) // The reader prints a header once it has started.
		close(started)
		read(lines, tag, each)
	}()
	wait(started, 2*time.Second)
	return func() error {
		early := wait(ended, 100*time.Millisecond) // This also gives the last reports time to arrive.
		_ = in.Close()
		wait(ended, time.Second)
		_ = cmd.Wait()
		if early { // The shell's exit status does not reflect the reader's.
			return fmt.Errorf("`log stream` ended early: %.200s", strings.TrimSpace(stderr.String()))
		}
		return nil
	}, nil
}

func wait(done <-chan struct{}, atMost time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(atMost):
		return false
	}
}

// Messages returns the text of each event in the reader's output, of the style ndjson.
func Messages(r io.Reader) iter.Seq[string] {
	return func(yield func(string) bool) {
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			var event struct{ EventMessage string }
			if json.Unmarshal(lines.Bytes(), &event) == nil && !yield(event.EventMessage) {
				return
			}
		}
	}
}

func read(r io.Reader, tag string, each func(Report)) {
	for message := range Messages(r) {
		if report, ok := parse(message, tag); ok {
			each(report)
		}
	}
}

// A process chooses its own name, but that is too short to hold a whole forged report.
var message = lazy.Regexp(`(?s)^(?:\d+ duplicate reports? for )?Sandbox: .*?\(\d+\) (allow|deny\(\d+\)) ([a-z*-]+) (.+)$`)

// parse decodes one log message. It skips operations that no grant could allow.
func parse(text, tag string) (r Report, ok bool) {
	text, tagged := strings.CutSuffix(text, tag)
	m := message().FindStringSubmatch(strings.TrimSpace(text))
	if !tagged || m == nil {
		return r, false
	}
	operation, target := m[2], m[3]
	for prefix, op := range map[string]policy.Op{
		"file-read": policy.OpRead, "file-write": policy.OpWrite, "process-exec": policy.OpExec,
		// A refused open can be reported as a test of existence.
		"file-test-existence": policy.OpRead, "file-clone": policy.OpRead, "file-link": policy.OpWrite,
		"network-outbound": policy.OpConnect, "network-bind": policy.OpListen, "network-inbound": policy.OpListen,
	} {
		if strings.HasPrefix(operation, prefix) {
			r.Op = op
		}
	}
	r.Allowed = m[1] == "allow"
	if operation == "mach-lookup" {
		r.Action = policy.Action{Op: policy.OpLookup, Service: target}
		return r, target == keychain.Service
	}
	if strings.HasPrefix(target, "/") {
		r.Path = target
		return r, r.Op != "" && r.Op != policy.OpListen
	}
	_, address, _ := strings.Cut(target, ":") // as in remote:*:443, or local:*:3000
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	r.Port = uint16(number)
	if net.ParseIP(host) != nil && r.Op == policy.OpConnect {
		r.Host = host
	}
	// A server that asks for any free port is reported with port 0.
	return r, err == nil && (r.Op == policy.OpListen || (r.Op == policy.OpConnect && r.Port != 0))
}
