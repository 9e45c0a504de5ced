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

// SetSubreaper makes this process a subreaper, so that it becomes the parent of its
// orphaned descendants.
func SetSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// EndChildren kills and reaps every descendant of a process that has called
// [SetSubreaper].
func EndChildren() {
	for {
		KillChildren(func(int) bool { return true })
		_, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
	}
}

// KillChildren kills and reaps the chosen children until none is left. It chooses only
// among this process's own children, whose pids cannot be reused before they are
// reaped.
func KillChildren(chosen func(pid int) bool) {
	session, _ := unix.Getsid(0)
	for {
		pids := slices.DeleteFunc(Children(), func(pid int) bool { return !chosen(pid) })
		if len(pids) == 0 {
			return
		}
		for _, pid := range pids {
			// Killing a whole group is atomic with respect to fork. A group in our
			// own session is spared, because it may have unrelated members.
			if sid, err := unix.Getsid(pid); err == nil && sid != session {
				if group, err := unix.Getpgid(pid); err == nil && group > 1 {
					_ = unix.Kill(-group, unix.SIGKILL)
				}
			}
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
		for _, pid := range pids {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil) // A child that is still exiting is listed again.
		}
	}
}

// SeccompFilterCount returns how many seccomp filters a process has. The number can never decrease.
func SeccompFilterCount(pid int) (n int) {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\nSeccomp_filters:")
	_, _ = fmt.Sscan(rest, &n)
	return n
}

// Children returns the pids of this process's children.
func Children() (pids []int) {
	// Mostly there is none, and this call is much quicker than /proc.
	if err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil); errors.Is(err, unix.ECHILD) {
		return nil
	}
	return childrenOf("self", os.Getpid())
}

// ChildrenOf returns the pids of another process's children.
func ChildrenOf(pid int) []int { return childrenOf(strconv.Itoa(pid), pid) }

// Tree is JobOf for one process. It reads nothing of the machine's other processes, if the kernel lists children.
func Tree(root int) (job Job) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return JobOf(root)
	}
	seen := map[int]bool{} // A process that loses its parent meanwhile can be listed twice.
	for pids := []int{root}; len(pids) > 0; pids = pids[1:] {
		if info, err := Lookup(pids[0]); err == nil && !seen[info.PID] {
			seen[info.PID] = true
			job = append(job, info)
			pids = append(pids, ChildrenOf(info.PID)...)
		}
	}
	return job
}

func childrenOf(entry string, parent int) (pids []int) {
	lists, _ := filepath.Glob("/proc/" + entry + "/task/*/children")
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
	all, _ := All() // This kernel has no children files in /proc.
	return slices.DeleteFunc(all, func(pid int) bool {
		info, err := Lookup(pid)
		return err != nil || info.Parent != parent
	})
}
