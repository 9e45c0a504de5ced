package control

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// preparation is the part of a grant that only the session can check. It grants nothing by itself.
type preparation struct {
	ID string
	// Ports are the rules whose ports the session is to reserve.
	Ports []policy.Rule
	// The session itself reads a secret that has no logins here.
	Secrets secret.Logins
}

// prepare has the session reserve the ports and hold the secrets of a grant. It returns the preparation's
// ID, or "" if none is needed, and the variables in which the session has a secret's value already.
func (c Controller) prepare(record *session.Record, grants []grant.Grant, rules []policy.Rule) (id string, exposed []string, err error) {
	p := preparation{ID: rand.Text(), Secrets: secret.Logins{}}
	if record.Policy.PrivateNetwork() {
		p.Ports = slices.DeleteFunc(slices.Clone(rules), func(r policy.Rule) bool { return r.Port == 0 })
	}
	timeout := channel.Timeout
	var missing error
	for _, text := range grant.Values(grants, grant.Secret) {
		spec, _ := secret.Parse(text) // It was checked when its rules were made.
		if !record.ServesSecrets {
			return "", nil, errors.New("this session cannot keep secrets; end it, and start it again with --secret")
		}
		inSession := os.Getpid() == c.PID
		p.Secrets[spec.Name], err = config.ReadSecret(c.Machine, &record.Policy, spec.Name, inSession)
		if err != nil && inSession {
			return "", nil, err
		}
		if err != nil { // The session may have to run a program for it.
			missing = cmp.Or(missing, err)
			timeout += secret.Timeout
		}
	}
	if len(p.Ports)+len(p.Secrets) == 0 {
		return "", nil, nil
	}
	reply, err := c.call(timeout, request{Prepare: &p})
	switch {
	case reply.Err != "":
		return "", nil, errors.New(reply.Err)
	case err == nil, len(p.Secrets) == 0: // A session that is suspended takes its ports when it continues.
		return p.ID, reply.Exposed, nil
	}
	return "", nil, errors.Join(missing, errors.New("the session does not answer, so it cannot be given a secret; if it is suspended, continue it first"))
}

// cover waits until the session has a checkpoint of what some rules let it write, if it takes checkpoints.
func (c Controller) cover(project string, rules []policy.Rule) ([]ui.Note, error) {
	if !slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.Kind == policy.Write }) || !c.Checkpoints().Has(project) {
		return nil, nil
	}
	// Only a session that answers at once is waited for. One that is suspended finds the request when it continues.
	if _, err := c.call(channel.Timeout/2, request{Cancel: rand.Text()}); err != nil {
		_, _ = c.call(channel.Timeout/10, request{Cover: rules})
		return []ui.Note{ui.Notef("the session does not answer, so undo may miss its first changes there")}, nil
	}
	reply, err := c.call(10*time.Minute, request{Cover: rules})
	switch {
	case err != nil:
		return nil, fmt.Errorf("the session has not taken a checkpoint of what is to be granted: %w", err)
	case reply.Uncovered != "":
		return []ui.Note{ui.Notef("%s", reply.Uncovered)}, nil
	}
	return nil, nil
}
