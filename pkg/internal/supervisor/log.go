package supervisor

import (
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// openLog begins the session's log. A trial has none.
func (r *run) openLog() {
	p := &r.record.Policy
	r.recorder = &denial.Recorder{Machine: r.Host.Machine, Record: r.follower.read}
	if r.agent != nil {
		r.recorder.OptionalHosts = r.agent.Agent().Info().OptionalHosts
	}
	r.follower.subscribe(func(changed *policy.Policy) []proxy.Failure {
		r.recorder.PolicyChanged(changed)
		return nil
	})
	if r.Trial {
		return
	}
	if o := r.Options.Policy; p.Record {
		if r.agent == nil { // a later session may start it by way of another program
			o.Program = ""
		}
		o.Agent = nil
		r.recorder.Essentials = r.Host.Essentials(o)
	}
	logs := auditlog.In(r.Host.StateDir())
	r.recorder.Log = logs.Create(r.record.ID(), auditlog.Session{PID: r.record.PID, Project: p.Project, Program: r.Args, Network: p.Network, Record: p.Record})
	pruned := make(chan struct{})
	go func() {
		defer close(pruned)
		logs.Prune(time.Now())
	}()
	r.atEnd(func() { <-pruned })
}

func (r *run) closeLog(code int) {
	if err := r.recorder.Log.Close(code); err != nil {
		r.Out.Printf("the session's log is incomplete: %v", err)
	}
}

// logNote adds to the log what it will lack, and returns that for the user.
func (r *run) logNote(text string) ui.Note {
	r.recorder.Log.Add(auditlog.Entry{Event: auditlog.Note, Source: auditlog.ND7, Text: text})
	return ui.Note{Text: text}
}

// observeProxy is told of each connection.
func (r *run) observeProxy(t proxy.Target, refusal *proxy.Refusal) {
	if refusal == nil {
		r.recorder.Reached(policy.Action{Op: policy.OpConnect, Host: t.Host, Port: t.Port})
		return
	}
	r.recorder.Refused(auditlog.Proxy, proxyRefusal(refusal))
	if request, ok := r.connectionRequest(refusal); ok {
		r.requests.Add(request)
	}
}
