package box

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// leaders follows the commands of a session without a broker. nd7-exec names a file after its pid, and then becomes the command's shell.
type leaders struct {
	dir string

	mu sync.Mutex
	// seen has each command's processes at the last look. An orphan is no descendant of its shell, or of nd7.
	seen map[int]proc.Job
}

// jobs returns the processes of each command, and forgets one that has had none twice.
func (l *leaders) jobs(all proc.Job) (commands []proc.Job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries, _ := os.ReadDir(l.dir) // Only a session with a limit on memory has the directory.
	seen := map[int]proc.Job{}
	for _, e := range entries {
		leader, _ := strconv.Atoi(e.Name())
		// The list can miss a process that started while it was made, so one empty look is not enough.
		last, looked := l.seen[leader]
		if job := l.members(all, leader); len(job) > 0 || len(last) > 0 || !looked {
			seen[leader] = job
			commands = append(commands, job)
		} else {
			_ = os.Remove(filepath.Join(l.dir, e.Name())) // The next look tries again.
		}
	}
	l.seen = seen
	return commands
}

// members returns a command's shell, the group and the session that it leads, those seen before, and all their descendants.
func (l *leaders) members(all proc.Job, leader int) proc.Job {
	// The kernel reuses no pid that still names a group or a session, so only a live process can be someone else's.
	reused := slices.ContainsFunc(all, func(p proc.Info) bool { return p.PID == leader && !l.seen[leader].Has(p) }) && !proc.Descends(leader, os.Getpid())
	var roots []int
	for _, p := range all {
		group, _ := unix.Getpgid(p.PID) // A process that is gone has neither.
		session, _ := unix.Getsid(p.PID)
		if l.seen[leader].Has(p) || (leader > 1 && !reused && (p.PID == leader || group == leader || session == leader)) {
			roots = append(roots, p.PID)
		}
	}
	return all.Below(roots...)
}
