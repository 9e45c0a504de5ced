package proc

import (
	"slices"
	"syscall"
	"time"
)

// Job is some processes as they were at one moment. It still names them after their parents have ended.
type Job []Info

// Snapshot lists every process but pid 1.
func Snapshot() (all Job) {
	pids, _ := All() // Without a list there is nothing to choose from.
	for _, pid := range pids {
		if info, err := Lookup(pid); err == nil {
			all = append(all, info)
		}
	}
	return all
}

// JobOf lists some processes and their descendants, in whatever process group.
// A daemon whose parent has ended is not a descendant.
func JobOf(roots ...int) Job { return Snapshot().Below(roots...) }

// Below is JobOf among the processes of a job.
func (j Job) Below(roots ...int) (job Job) {
	children := map[int][]Info{}
	for _, p := range j {
		if slices.Contains(roots, p.PID) {
			job = append(job, p)
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(job); i++ {
		job = append(job, children[job[i].PID]...)
	}
	return job
}

// With returns the processes that are in either job, once each.
func (j Job) With(other Job) Job {
	for _, p := range other {
		if !j.Has(p) {
			j = append(j, p)
		}
	}
	return j
}

// Has reports whether a process is one of the job's.
func (j Job) Has(p Info) bool { return slices.ContainsFunc(j, p.is) }

// Running reports whether any of the processes is left.
func (j Job) Running() bool { return slices.ContainsFunc(j, Info.running) }

// Signal sends a signal to the processes that are left.
func (j Job) Signal(s syscall.Signal) {
	for _, member := range j {
		if member.running() {
			_ = syscall.Kill(member.PID, s) // It may have ended since.
		}
	}
}

// End sends SIGTERM to the processes that are left, and SIGKILL to those that outlast the grace period.
// Each signal also goes to what they have started meanwhile.
func (j Job) End(grace time.Duration) {
	j = j.Now()
	j.Signal(syscall.SIGTERM)
	for deadline := time.Now().Add(grace); j.Running() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	j.Now().Signal(syscall.SIGKILL)
}

// Now returns the processes that are left, with their present descendants.
func (j Job) Now() Job {
	var roots []int
	for _, member := range j {
		if member.running() {
			roots = append(roots, member.PID)
		}
	}
	if len(roots) == 0 {
		return nil
	}
	return JobOf(roots...)
}

func (p Info) is(other Info) bool { return p.PID == other.PID && p.Start == other.Start }

// running is false for a pid that another process has inherited.
func (p Info) running() bool {
	now, err := Lookup(p.PID)
	return err == nil && now.is(p)
}
