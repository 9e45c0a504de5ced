package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/unifiedlog"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// openLog begins the session's log. A trial has none.
func (r *run) openLog() {
	p := &r.record.Policy
	r.witness = &denial.Recorder{Machine: r.Machine, Record: r.store.Follow(r.record.PID)}
	if r.Trial {
		return
	}
	if o := r.Options.Policy; p.Record {
		if r.claude == nil { // a later session may start it by way of another program
			o.Program = ""
		}
		o.Claude = nil
		r.witness.Essentials = r.Machine.Essentials(o)
	}
	logs := auditlog.In(r.Machine.StateDir())
	r.witness.Log = logs.Create(r.record.ID(), auditlog.Session{PID: r.record.PID, Project: p.Project, Program: r.Args, Network: p.Network, Record: p.Record})
	pruned := make(chan struct{})
	go func() {
		defer close(pruned)
		logs.Prune(time.Now())
	}()
	r.atEnd(func() { <-pruned })
}

func (r *run) closeLog(code int) {
	if err := r.witness.Log.Close(code); err != nil {
		r.Out.Printf("the session's log is incomplete: %v", err)
	}
}

// note tells the user, and the log, what the log will lack.
func (r *run) note(text string) ui.Note {
	r.witness.Log.Add(auditlog.Entry{Event: auditlog.Note, Source: auditlog.ND7, Text: text})
	return ui.Note{Text: text}
}

// observeProxy is told of each connection.
func (r *run) observeProxy(t proxy.Target, refusal *proxy.Refusal) {
	a := policy.Action{Op: policy.OpConnect, Host: t.Host, Port: t.Port}
	if refusal == nil {
		r.witness.Reached(a)
		return
	}
	r.witness.Refused(auditlog.Proxy, denial.Refusal{Action: a, Reason: refusal.Reason, Remedy: remedyFor(refusal.Grant)})
}

// remedyFor returns the remedy that adds a grant, which may be the zero Rule.
func remedyFor(grant policy.Rule) (remedy denial.Remedy) {
	if grant.Kind != "" {
		remedy.Needs = auditlog.Needs(grant)
	}
	return remedy
}

// tag marks a session's lines in the system log of macOS.
func tag(r *session.Record) string { return "nd7-" + r.ID() }

// observeSeatbelt follows the system log until the returned function is called.
func (r *run) observeSeatbelt() (stop func()) {
	const lacks = "so `nd7 log` has only what the proxy and the hook see, and --record lists no programs"
	if r.Trial || r.Machine.System != policy.Darwin {
		return func() {}
	}
	end, err := func() error { return nil }, errors.New("only an admin account can read the system log")
	if unifiedlog.Permitted() {
		end, err = unifiedlog.Stream(unifiedlog.Program, tag(r.record), func(report unifiedlog.Report) {
			if !report.Allowed {
				r.witness.Denied(report.Action)
			} else if report.Op == policy.OpExec {
				chain := []string{report.Path}
				for _, helper := range r.Machine.Helpers(report.Path) {
					chain = append(chain, r.Machine.Real(helper))
				}
				r.witness.Started(chain...)
			}
		})
	}
	switch recording := r.record.Policy.Record; {
	case err != nil && recording:
		r.Warnings = append(r.Warnings, r.note(fmt.Sprintf("%v, %s", err, lacks)))
	case err != nil:
		r.Notes = append(r.Notes, r.note(fmt.Sprintf("%v, %s", err, lacks)))
	case recording:
		r.Warnings = append(r.Warnings, r.note("programs are recorded from the system log, which drops lines under load: the list may be incomplete"))
	}
	return func() {
		if err != nil {
			return
		}
		if err := end(); err != nil {
			r.Out.Print(r.note(fmt.Sprintf("%v, %s", err, lacks)))
		}
	}
}

const fromDesk policy.Source = "nd7's hook"

// openDesk answers the hook. Without namespaces other sessions can reach its socket, so it looks at who asks.
func (r *run) openDesk(shared sharedDir) error {
	desk := &denial.Server{Recorder: r.witness, Session: r.record.PID, Temp: r.Temp, NameOf: func(host string) string {
		if addr, err := netip.ParseAddr(host); err == nil && r.net.private != nil {
			return cmp.Or(r.net.private.NameOf(addr), host)
		}
		return host
	}}
	if r.claude != nil {
		for _, line := range r.summary() {
			desk.Boundary = append(desk.Boundary, ui.Escape(line.Text))
		}
		desk.Warnings = func() string {
			var text strings.Builder
			if unseen := r.unseen.Swap(nil); unseen != nil {
				ui.Printer{W: &text}.Print(*unseen...)
			}
			return strings.TrimSpace(text.String())
		}
	}
	socket := filepath.Join(shared.outside, denial.SocketName)
	l, err := channel.Serve(socket, func(pid int, q denial.Question) denial.Answer {
		if !r.Result.Policy.PrivateNetwork() && !proc.Descends(pid, desk.Session) {
			return denial.Answer{}
		}
		return desk.Answer(q)
	})
	if err != nil {
		return fmt.Errorf("cannot listen for the hook: %w", err)
	}
	r.atEnd(func() { _ = l.Close() })
	if r.Machine.System != policy.Darwin {
		return nil
	}
	return r.update(func(record *session.Record) {
		record.Policy.Rules = append(record.Policy.Rules, policy.Rule{Kind: policy.Connect, Path: socket, Source: fromDesk})
	})
}
