// Package control is the one writer of a session's record, which is all that
// the session obeys. It checks a change whole, and then writes it once.
package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Controller changes the live grants of one session.
type Controller struct {
	install.Installation
	PID int
	// Restart has the session restart its agent, so that a change reaches the agent's own process too.
	Restart bool
	// Save has Allow add the grants to the project's entry in the config file too. With Global they are for every project.
	Save, Global bool
	// exact refuses a grant whose path leads elsewhere, since the user was shown that path.
	exact bool
}

// Change is the outcome of a grant or a revoke.
type Change struct {
	// Record is the session afterwards.
	Record *session.Record
	// Rules are those that were asked for, or taken back.
	Rules []policy.Rule
	// Variables are the names of those that were given, or taken back.
	Variables []string
	Messages  []ui.Note
}

// Grants returns the change as the user would type it.
func (c Change) Grants() []grant.Grant {
	return append(grant.FromRules(c.Rules...), grant.Of(grant.Env, c.Variables...)...)
}

// Allow adds live grants, and logs them. With Restart and no grants, the agent gets all the live grants that there are.
// Everything is checked before the record is written, so a grant that fails has changed nothing.
func (c Controller) Allow(grants []grant.Grant) (Change, error) {
	trial, err := c.Store.Get(c.PID)
	if err != nil {
		return Change{}, err
	}
	var planned Change
	if _, err := c.widen(trial, grants, &planned); err != nil {
		return Change{}, err
	}
	uncovered, err := c.cover(trial.Policy.Project, planned.Rules)
	if err != nil {
		return Change{}, err
	}
	id, exposed, err := c.prepare(trial, grants, planned.Rules)
	if err != nil {
		return Change{}, err
	}
	// The record may have changed meanwhile, so the grants are added again under its lock.
	var result *compile.Result
	change, err := c.update(id, func(r *session.Record, change *Change) (err error) {
		result, err = c.widen(r, grants, change)
		return err
	})
	if err != nil {
		return Change{}, err
	}
	c.log(auditlog.Granted, change)
	if len(exposed) > 0 {
		change.Messages = append(change.Messages, ui.Notef("the session has had the value itself from its start, in %s; to keep it out, start with --secret", strings.Join(exposed, ", ")))
	}
	if slices.ContainsFunc(grants, func(g grant.Grant) bool { return g.Kind == grant.Secret || g.Kind == grant.Preset }) {
		change.Messages = append(change.Messages, secret.RevealingPresets(&result.Policy)...)
	}
	change.Messages = slices.Concat(result.Notes, result.Warnings, uncovered, change.Messages, compile.MakeDirectories(change.Rules))
	return change, nil
}

// widen adds grants to a record.
func (c Controller) widen(r *session.Record, grants []grant.Grant, change *Change) (result *compile.Result, err error) {
	if err := c.askRestart(r); err != nil {
		return nil, err
	}
	result, change.Rules, err = compile.Grant(c.Machine, r.Policy, compile.Layer{Source: policy.FromAllow, Grants: grants})
	if err != nil {
		return nil, err
	}
	if moved := Without(change.Grants(), grants); c.exact && len(moved) > 0 {
		return nil, fmt.Errorf("the grant would now be %s", moved[0])
	}
	r.Policy = result.Policy
	if len(grants) == 0 {
		change.Rules = r.Policy.Grants
	}
	return result, c.widenFloor(r, grants, change)
}

// askRestart has a record ask for a restart, if the controller is to.
func (c Controller) askRestart(r *session.Record) error {
	if !c.Restart {
		return nil
	}
	r.Restarts++
	return checkRestartable(r)
}

func (c Controller) widenFloor(r *session.Record, grants []grant.Grant, change *Change) (err error) {
	if !c.Restart {
		if len(grant.Values(grants, grant.Env)) > 0 {
			return errors.New("a running program cannot be given a variable; add --restart")
		}
		return nil
	}
	change.Variables, err = variablesOf(r, grants)
	for _, name := range change.Variables {
		if !slices.Contains(r.Released, name) {
			r.Released = append(r.Released, name)
		}
	}
	// The floor keeps a grant to read that it has had at once, even if a new grant to write makes that take a restart.
	had := slices.DeleteFunc(slices.Clone(r.Policy.Grants), func(g policy.Rule) bool { return !r.Policy.SessionWide(g) })
	for _, rule := range slices.Concat(change.Rules, had) {
		if !r.Policy.SessionWide(rule) && !slices.Contains(r.Policy.FloorGrants, rule) {
			r.Policy.FloorGrants = append(r.Policy.FloorGrants, rule)
		}
	}
	return err
}

// ErrNeedsRestart means that nothing was revoked, because the agent's own process has the grant.
var ErrNeedsRestart = errors.New("the agent's own process has this grant since its restart, so taking it back needs a restart too")

// Revoke takes live grants back, and logs that.
func (c Controller) Revoke(grants []grant.Grant) (Change, error) {
	change, err := c.update("", func(r *session.Record, change *Change) (err error) {
		if err := c.askRestart(r); err != nil {
			return err
		}
		before := *r
		before.Released = slices.Clone(r.Released)
		for _, name := range grant.Values(grants, grant.Env) {
			if !slices.Contains(r.Released, name) {
				return fmt.Errorf("the session has no live grant --env %s; `nd7 status` lists those it has", name)
			}
		}
		change.Variables, err = variablesOf(r, grants)
		if err != nil {
			return err
		}
		change.Variables = slices.DeleteFunc(change.Variables, func(name string) bool { return !slices.Contains(r.Released, name) })
		r.Released = slices.DeleteFunc(r.Released, func(name string) bool { return slices.Contains(change.Variables, name) })
		others := slices.DeleteFunc(slices.Clone(grants), func(g grant.Grant) bool { return g.Kind == grant.Env })
		r.Policy, change.Rules, err = compile.Revoke(c.Machine, r.Policy, compile.Layer{Source: policy.FromAllow, Grants: others})
		// The floor must never allow what a command is refused.
		if err == nil && !c.Restart && Narrows(&before, r) {
			return ErrNeedsRestart
		}
		return err
	})
	if err == nil {
		c.log(auditlog.Revoked, change)
	}
	return change, err
}

func (c Controller) log(event auditlog.Event, change Change) {
	entry := auditlog.Entry{Event: event, Source: auditlog.ND7, Grants: auditlog.Grants(change.Grants()...)}
	auditlog.In(c.StateDir()).Append(change.Record.ID(), entry)
}

// Update edits the session's policy. edit returns the rules that it added or removed.
func (c Controller) Update(edit func(*policy.Policy) ([]policy.Rule, error)) (Change, error) {
	return c.update("", func(r *session.Record, change *Change) (err error) {
		change.Rules, err = edit(&r.Policy)
		return err
	})
}

// commit makes the last checks of a change, and writes the record. Nothing else writes it.
func (c Controller) commit(edit func(*session.Record, *Change) error) (change Change, err error) {
	change.Record, err = c.Store.Update(c.PID, func(r *session.Record) error {
		before := slices.Clone(r.Policy.Grants)
		if err := edit(r, &change); err != nil {
			return err
		}
		if slices.ContainsFunc(r.Policy.Grants, func(g policy.Rule) bool { return !slices.Contains(before, g) }) {
			if err := c.checkProfile(r); err != nil {
				return err
			}
			if err := noteWritable(c.Installation, r, r.Policy.Grants); err != nil {
				return err
			}
		}
		return c.save(r.Policy.Project, change)
	})
	return change, err
}

// update commits a change, and then waits until the session has acted on it. Nothing fails after the commit.
// It settles the preparation too, unless its ID is "".
func (c Controller) update(preparationID string, edit func(*session.Record, *Change) error) (Change, error) {
	change, err := c.commit(edit)
	if err != nil && preparationID != "" {
		_, _ = c.call(channel.Timeout, request{Cancel: preparationID}) // The preparation expires otherwise.
	}
	served := func(r policy.Rule) bool { return r.Port != 0 || change.Record.Policy.ReachesFloor(r) }
	if err != nil || (!slices.ContainsFunc(change.Rules, served) && !c.Restart) {
		return change, err
	}
	reply, err := c.call(channel.Timeout, request{Commit: preparationID})
	if err != nil || reply.Err != "" {
		change.Messages = []ui.Note{ui.Notef("the session has not confirmed this; if it is suspended, it will act on it after fg")}
	}
	if record, err := c.Store.Get(c.PID); err == nil { // The session has added the ports that it has taken.
		change.Record.Ports = record.Ports
		change.Messages = append(change.Messages, MovedPorts(record, change.Rules)...)
	}
	for _, f := range reply.Failures {
		if slices.Contains(change.Rules, f.Rule) && slices.Contains(change.Record.Policy.Grants, f.Rule) {
			change.Messages = append(change.Messages, ui.Notef("the session has this grant, but cannot use it yet: %s", f.Reason))
		}
	}
	return change, nil
}

func (c Controller) savedFor(project string) string {
	if c.Global {
		return config.EveryProject
	}
	return project
}

func (c Controller) save(project string, change Change) error {
	if !c.Save {
		return nil
	}
	if err := config.Save(c.Machine, c.savedFor(project), config.Addition{Grants: change.Grants()}); err != nil {
		return fmt.Errorf("nothing was granted or saved: %w", err)
	}
	return nil
}

// checkProfile refuses a record whose profile macOS would reject, since every later command would then fail.
func (c Controller) checkProfile(r *session.Record) error {
	if !backend.For(&r.Policy).Profiles {
		return nil
	}
	err := c.Compile.Try(r.Policy, policy.Command, profile.Tag(r))
	if err == nil || errors.Is(err, profile.ErrCannotTry) {
		return err
	}
	return fmt.Errorf("nothing was granted, because macOS rejects the profile with this grant: %w; if the session has many grants, revoke some and grant a common parent directory", err)
}
