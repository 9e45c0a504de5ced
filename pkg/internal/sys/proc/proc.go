// Package proc reads process ancestry as the kernel reports it.
package proc

import "iter"

// Info identifies a process. PID and Start together name it for as long as
// the machine is up, which a PID alone does not.
type Info struct {
	PID    int
	Parent int
	// Start is when it started, in units of the system's choosing.
	Start uint64
}

// Table looks a process up. [Lookup] is the implementation that asks the kernel.
type Table func(pid int) (Info, error)

// maxDepth ends a walk that reused pids have turned into a loop.
const maxDepth = 4096

// Ancestry yields pid, its parent and so on, up to but not including
// pid 1. It ends after an error.
func (t Table) Ancestry(pid int) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for depth := 0; pid > 1 && depth < maxDepth; depth++ {
			info, err := t(pid)
			if !yield(info, err) || err != nil {
				return
			}
			pid = info.Parent
		}
	}
}

// Descends reports whether pid is ancestor or was started below it.
func Descends(pid, ancestor int) bool {
	for info, err := range Table(Lookup).Ancestry(pid) {
		if err == nil && info.PID == ancestor {
			return true
		}
	}
	return false
}
