package run

import (
	"context"
	"fmt"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// secretUser is the proxy's way to the user, and to the log, for what happens at a secret's hosts.
type secretUser struct {
	requests *requests
	// misplaced has the secrets of which the user has been told.
	misplaced sync.Map
}

// Consent takes a yes for a part of :all, so it asks only where the managed policy allows that.
func (u *secretUser) Consent(ctx context.Context, o proxy.Operation) error {
	name, _ := o.Secret.Secret()
	spec, _ := secret.Parse(name) // It has been read.
	if err := u.requests.permits(grant.Grant{Kind: grant.Secret, Value: spec.Base + string(secret.All)}); err != nil {
		return &proxy.Denial{Does: o.Does, Reason: "that goes beyond the secret " + name + ", and " + err.Error()}
	}
	switch u.requests.Consent(ctx, o) {
	case approval.Yes:
		u.requests.recorder.AllowedUse(o.Does)
		return nil
	case approval.No:
		return &proxy.Denial{Does: o.Does, Reason: "the user has said no, so do not work round it"}
	default:
		return &proxy.Denial{Does: o.Does, Reason: "that needs a yes from the user, who can run `" + u.requests.approveCommand() + "`; then try again"}
	}
}

func (u *secretUser) Used(use proxy.Use) {
	name, _ := use.Source.Secret()
	entry := auditlog.Entry{
		Event: auditlog.SecretUsed, Source: auditlog.Proxy, Grants: auditlog.Grants(grant.Of(grant.Secret, name)...),
		Method: use.Method, Target: secret.Short(use.Target.String()) + use.Path, Status: use.Status,
	}
	if use.Err != nil {
		entry.Text = use.Err.Error()
	}
	u.requests.report.Log.Add(entry)
}

func (u *secretUser) Denied(d *proxy.Denial) { u.requests.recorder.RefusedUse(d.Does, d.Reason) }

// Misplaced speaks once of each secret, since the session chooses the header.
func (u *secretUser) Misplaced(source policy.Source, header string) {
	name, _ := source.Secret()
	spec, _ := secret.Parse(name) // It has been read.
	wider, err := secret.Parse(spec.WithHeader(header))
	if err != nil || wider.Header == "" {
		return
	}
	if _, told := u.misplaced.LoadOrStore(source, true); told {
		return
	}
	command := grant.AllowCommand(u.requests.session.PID, grant.Flags(grant.Of(grant.Secret, wider.Name)...)...)
	note := u.requests.report.Logged(fmt.Sprintf("the session has sent the placeholder of %s in the header %s, where nd7 does not replace it; if the server takes its key from there, run: %s", spec.Key, header, command))
	if u.requests.user != nil {
		go u.requests.user.tell(note.Text)
	} else {
		u.requests.report.Print(note)
	}
}
