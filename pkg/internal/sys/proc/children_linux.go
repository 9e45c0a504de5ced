package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Adopt makes this process the parent of every orphan below it.
func Adopt() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// EndChildren kills and reaps all that lies below a process that has called [Adopt].
func EndChildren() {
	for {
		End(func(int) bool { return true })
		if _, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			return
		}
	}
}

// End kills and reaps the chosen children, until none is left. It names only
// its own children, whose pids cannot be another's.
func End(chosen func(pid int) bool) {
	session, _ := unix.Getsid(0)
	for {
		pids := slices.DeleteFunc(Children(), func(pid int) bool { return !chosen(pid) })
		if len(pids) == 0 {
			return
		}
		for _, pid := range pids {
			// A whole group dies at once, which no fork outruns. One in our own session may hold outsiders.
			if sid, err := unix.Getsid(pid); err == nil && sid != session {
				if group, err := unix.Getpgid(pid); err == nil && group > 1 {
					_ = unix.Kill(-group, unix.SIGKILL)
				}
			}
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
		for _, pid := range pids {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil) // one that is still dying is listed again
		}
	}
}

// Filters returns how many seccomp filters a process has. It can never have fewer.
func Filters(pid int) (n int) {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\nSeccomp_filters:")
	_, _ = fmt.Sscan(rest, &n)
	return n
}

// Children returns this process's own.
func Children() (pids []int) {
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
	all, _ := All() // the kernel keeps no such lists
	return slices.DeleteFunc(all, func(pid int) bool {
		info, err := Lookup(pid)
		return err != nil || info.Parent != os.Getpid()
	})
}
