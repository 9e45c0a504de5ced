package proc

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Adopt makes this process the parent of every orphan below it.
func Adopt() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// EndChildren kills and reaps all that lies below a process that has called
// [Adopt]. It names only its own children, whose pids cannot be another's.
func EndChildren() {
	session, _ := unix.Getsid(0)
	for {
		for _, pid := range children() {
			// A whole group dies at once, which no fork outruns. One in our own session may hold outsiders.
			if group, err := unix.Getpgid(pid); err == nil && group > 1 {
				if sid, err := unix.Getsid(pid); err == nil && sid != session {
					_ = unix.Kill(-group, unix.SIGKILL)
				}
			}
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		for pid, err := 1, error(nil); pid > 0; {
			if pid, err = unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); errors.Is(err, unix.ECHILD) {
				return
			}
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
	}
}

func children() (pids []int) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		data, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(data)) {
			if pid, _ := strconv.Atoi(field); pid > 1 {
				pids = append(pids, pid)
			}
		}
	}
	if len(lists) > 0 {
		return pids
	}
	entries, _ := os.ReadDir("/proc") // the kernel keeps no such lists
	for _, e := range entries {
		if pid, _ := strconv.Atoi(e.Name()); pid > 1 {
			if info, err := Lookup(pid); err == nil && info.Parent == os.Getpid() {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
