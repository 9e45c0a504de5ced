package run

import (
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
)

// openLog begins the session's log. A trial has none.
func (r *run) openLog() {
	p := &r.plan.Policy
	r.recorder = &hint.Recorder{Machine: r.Host.Machine, Record: r.session.Record}
	if r.program.agent != nil {
		r.recorder.OptionalHosts = r.program.agent.Spec.OptionalHosts
		r.recorder.SharedHosts = r.program.agent.Spec.SharedHosts
	}
	if r.Host.Trial {
		return
	}
	if o := r.Policy; p.Record {
		if r.program.agent == nil { // a later session may start it by way of another program
			o.Program = ""
		}
		o.Agent = nil
		r.recorder.Essentials = r.Host.Essentials(o)
	}
	logs := auditlog.In(r.Host.StateDir())
	r.recorder.Log = logs.Create(r.session.ID, auditlog.Session{PID: r.session.PID, Name: r.session.Name, Project: p.Project, Workspace: p.Workspace, Program: r.Args, Network: p.Network, Record: p.Record})
	r.recorder.Log.Conceal = r.Host.Concealer(func() []string { return compile.DotenvsAt(p.Project) })
	r.report.Log, r.journal.Log = r.recorder.Log, r.recorder.Log
	pruned := make(chan struct{})
	go func() {
		defer close(pruned)
		logs.Prune(time.Now())
	}()
	r.atEnd(func() { <-pruned })
}

func (r *run) closeLog(code int) {
	if err := r.report.Log.Close(code, r.ending, r.refusals); err != nil {
		r.report.Printf("the session's log is incomplete: %v", err)
	}
}
