package auditlog

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Limits on the directory. A running session's log is never removed.
const (
	MaxAge   = 30 * 24 * time.Hour
	MaxLogs  = 500
	MaxTotal = 256 << 20
)

// Log is a log's file.
type Log struct {
	Path string
	fs.FileInfo
}

// IDOf returns the ID of the session whose log is at a path.
func IDOf(path string) string { return strings.TrimSuffix(filepath.Base(path), extension) }

// Of reports whether the log is that of a session with the pid.
func (l Log) Of(pid int) bool { return strings.HasSuffix(l.Path, fmt.Sprintf("-%d%s", pid, extension)) }

// List returns the logs, the one last written first.
func (d Dir) List() (logs []Log, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if info, err := e.Info(); err == nil && info.Mode().IsRegular() && strings.HasSuffix(e.Name(), extension) {
			logs = append(logs, Log{filepath.Join(string(d), e.Name()), info})
		}
	}
	slices.SortFunc(logs, func(a, b Log) int { return cmp.Or(b.ModTime().Compare(a.ModTime()), strings.Compare(b.Path, a.Path)) })
	return logs, err
}

// Prune removes the logs that are beyond the limits.
func (d Dir) Prune(now time.Time) {
	logs, _ := d.List()
	var total int64
	for i, l := range logs {
		total += l.Size()
		if i < MaxLogs && total <= MaxTotal && now.Sub(l.ModTime()) <= MaxAge {
			continue
		}
		if f, err := safefile.Open(l.Path); err == nil {
			if !running(f) {
				_ = os.Remove(l.Path) // The next run tries again.
			}
			_ = f.Close()
		}
	}
}

func running(f *os.File) bool {
	return errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// Read yields a log's entries, and with follow goes on until its session ends.
// It passes over a line that a full disk has torn, and ends after an error.
func Read(path string, follow bool) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		f, err := safefile.Open(path)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		defer f.Close()
		var from io.Reader = f
		if follow {
			from = follower{f}
		}
		decode(from, func(e Entry, err error) bool {
			if err != nil {
				err = fmt.Errorf("%s: %w", path, err)
			}
			return yield(e, err)
		})
	}
}

// Ends returns a log's first entry, and the entry of its end, which is zero if it has none. It does not read what lies between.
func Ends(path string) (start, end Entry, err error) {
	// A few answers about held changes may follow the end.
	const tail = 256 << 10
	f, err := safefile.Open(path)
	if err != nil {
		return start, end, err
	}
	defer f.Close()
	decode(f, func(first Entry, failure error) bool {
		start, err = first, failure
		return false
	})
	size, _ := f.Seek(0, io.SeekEnd) // It is a regular file.
	data, _ := io.ReadAll(io.NewSectionReader(f, max(size-tail, 0), tail))
	// No text can hold these bytes, since its quotes are escaped.
	if at := bytes.LastIndex(data, []byte(`"event":"`+End+`"`)); at >= 0 {
		decode(bytes.NewReader(data[bytes.LastIndexByte(data[:at], '\n')+1:]), func(last Entry, _ error) bool {
			if last.Event == End {
				end = last
			}
			return false
		})
	}
	return start, end, err
}

func decode(r io.Reader, yield func(Entry, error) bool) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, MaxPerSource)
	for lines.Scan() {
		var e Entry
		err := json.Unmarshal(lines.Bytes(), &e)
		if e.Session != nil && e.Session.Version > Version {
			yield(Entry{}, fmt.Errorf("it has format %d, and this nd7 reads up to %d", e.Session.Version, Version))
			return
		}
		if err == nil && e.Event != "" && !yield(e, nil) {
			return
		}
	}
	if err := lines.Err(); err != nil {
		yield(Entry{}, err)
	}
}

// follower is a reader that waits for more entries while its session runs.
type follower struct{ *os.File }

func (f follower) Read(p []byte) (int, error) {
	for {
		more := running(f.File)
		if n, err := f.File.Read(p); !more || !errors.Is(err, io.EOF) {
			return n, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
