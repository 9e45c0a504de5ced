package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Controller changes the live grants of one session. Every grant and revoke
// goes through it. It writes the record, which is all that the session obeys.
type Controller struct {
	Installation
	PID int
}

// Change is the outcome of a grant or a revoke.
type Change struct {
	// Record is the session afterwards.
	Record *session.Record
	// Rules are those that were asked for, or taken back.
	Rules    []policy.Rule
	Messages []ui.Note
}

// Allow adds live grants, and logs them.
func (c Controller) Allow(grants []grant.Grant) (Change, error) {
	var result *compile.Result
	change, err := c.Update(func(p *policy.Policy) (rules []policy.Rule, err error) {
		result, rules, err = compile.Grant(c.Machine, *p, compile.Layer{Source: policy.FromAllow, Grants: grants})
		if err == nil {
			*p = result.Policy
		}
		return rules, err
	})
	if err != nil {
		return change, err
	}
	c.log(auditlog.Granted, change)
	change.Messages = slices.Concat(result.Notes, result.Warnings, change.Messages, compile.MakeDirectories(change.Rules))
	return change, nil
}

// Revoke takes live grants back, and logs that.
func (c Controller) Revoke(grants []grant.Grant) (Change, error) {
	change, err := c.Update(func(p *policy.Policy) (rules []policy.Rule, err error) {
		*p, rules, err = compile.Revoke(c.Machine, *p, compile.Layer{Source: policy.FromAllow, Grants: grants})
		return rules, err
	})
	if err == nil {
		c.log(auditlog.Revoked, change)
	}
	return change, err
}

func (c Controller) log(event auditlog.Event, change Change) {
	entry := auditlog.Entry{Event: event, Source: auditlog.ND7, Grants: auditlog.Grants(grant.FromRules(change.Rules...)...)}
	auditlog.In(c.StateDir()).Append(change.Record.ID(), entry)
}

// Update edits the session's policy. edit returns the rules that it added or
// removed. If one that was added cannot be put into effect, all are taken back.
func (c Controller) Update(edit func(*policy.Policy) ([]policy.Rule, error)) (change Change, err error) {
	var added []policy.Rule
	change.Record, err = c.Store.Update(c.PID, func(r *session.Record) (err error) {
		before := slices.Clone(r.Policy.Grants)
		change.Rules, err = edit(&r.Policy)
		added = slices.DeleteFunc(slices.Clone(r.Policy.Grants), func(g policy.Rule) bool { return slices.Contains(before, g) })
		if err != nil || len(added) == 0 {
			return err
		}
		return c.checkProfile(r)
	})
	if err != nil || !slices.ContainsFunc(change.Rules, func(r policy.Rule) bool { return r.Port != 0 || r.Kind == policy.Host }) {
		return change, err
	}
	reply, err := c.sync()
	if err != nil || reply.Err != "" {
		change.Messages = []ui.Note{ui.Notef("the session's proxy has not confirmed this; if the session is suspended, it will act on it after fg")}
		return change, nil
	}
	for _, f := range reply.Failures {
		if slices.Contains(change.Rules, f.Rule) && slices.Contains(change.Record.Policy.Grants, f.Rule) {
			return Change{}, errors.Join(errors.New(f.Reason), c.rollBack(added))
		}
	}
	return change, nil
}

// checkProfile refuses a record whose profile macOS would reject, since every later command would then fail.
func (c Controller) checkProfile(r *session.Record) error {
	if !backend.For(&r.Policy).Profiles {
		return nil
	}
	err := c.Compile.try(r.Policy, policy.Command, tag(r))
	if err == nil || errors.Is(err, errCannotTry) {
		return err
	}
	return fmt.Errorf("nothing was granted, because macOS rejects the profile with this grant: %w; if the session has many grants, revoke some and grant a common parent directory", err)
}

func (c Controller) rollBack(added []policy.Rule) error {
	_, err := c.Store.Update(c.PID, func(r *session.Record) error {
		r.Policy.Grants = slices.DeleteFunc(r.Policy.Grants, func(g policy.Rule) bool { return slices.Contains(added, g) })
		return nil
	})
	_, _ = c.sync() // The session notices by itself if this fails.
	return err
}

// sync waits until the session has acted on its record.
func (c Controller) sync() (syncReply, error) {
	return channel.Call[syncReply](controlPath(c.Store, c.PID), struct{}{})
}

func controlPath(store session.Store, pid int) string {
	return filepath.Join(store.Path(pid), "control")
}
