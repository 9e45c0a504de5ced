package run

import (
	"sync/atomic"

	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// work is a session's commands. A program that is no agent counts as one.
type work struct {
	box     box.Box
	isAgent bool
	// running counts the commands of which the broker has reported the start and not the end.
	running atomic.Int64
	// onBegin are called when a command begins.
	onBegin []func()
}

func (w *work) begin() {
	for _, f := range w.onBegin {
		f()
	}
}

// report is told by the broker that a command has begun or ended.
func (w *work) report(c box.Command) {
	if c.Ended {
		w.running.Add(-1)
		return
	}
	w.running.Add(1)
	w.begin()
}

// jobs returns the processes of each command, and whether any is at work. The broker reports a command before it has a process.
func (w *work) jobs() (jobs []proc.Job, working bool) {
	working = w.running.Load() > 0 || !w.isAgent
	program, jobs := w.box.Jobs()
	if !w.isAgent {
		jobs = append(jobs, program)
	}
	return jobs, working || len(jobs) > 0
}
