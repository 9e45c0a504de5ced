package control

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// ErrNotSaved means that a request was granted, but that the config was not changed.
var ErrNotSaved = errors.New("granted for this session, but not saved")

// Requests returns the directory of the session's pending requests.
func (c Controller) Requests() approval.Dir { return approval.In(c.Store.Path(c.PID)) }

// Approve gives the grants of a request, and saves them if the answer is Always or Everywhere.
func (c Controller) Approve(request approval.Request, answer approval.Answer) (Change, error) {
	record, err := c.Store.Get(c.PID)
	if err != nil {
		return Change{}, err
	}
	// The files may have changed since the user was shown the request.
	if err := (approval.Judge{Machine: c.Machine, Policy: &record.Policy}).Offerable(request.Grants); err != nil {
		return Change{}, fmt.Errorf("nothing was granted: %w", err)
	}
	var created compile.Created
	switch {
	case request.Create:
		created, err = compile.Create(c.Machine, record.Policy, compile.Layer{Grants: request.Grants})
	case request.Touch:
		err = safefile.Create(request.Grants[0].Value, "")
		if err == nil {
			created = compile.Created{request.Grants[0].Value}
		}
	}
	c.Restart = request.Restart
	c.exact = true
	var change Change
	if err == nil || errors.Is(err, fs.ErrExist) {
		change, err = c.Allow(request.Grants)
	}
	if err != nil {
		created.Remove()
		return change, fmt.Errorf("nothing was granted: %w", err)
	}
	if answer != approval.Always && answer != approval.Everywhere {
		return change, nil
	}
	c.Global = answer == approval.Everywhere
	if err := config.Save(c.Machine, c.savedFor(record.Policy.Project), config.Addition{Grants: slices.Clone(request.Grants)}); err != nil {
		return change, fmt.Errorf("%w: %w", ErrNotSaved, err)
	}
	return change, nil
}

// Answer settles a pending request from outside the session.
func (c Controller) Answer(request approval.Request, answer approval.Answer) (change Change, err error) {
	record, err := c.Store.Get(c.PID)
	if err != nil {
		return change, err
	}
	auditlog.In(c.StateDir()).Append(record.ID(), AnswerEntry(request, answer))
	if answer.Granted() && request.Operation != nil {
		return change, c.Requests().Approve(request.ID)
	}
	if answer.Granted() {
		change, err = c.Approve(request, answer)
	}
	if err != nil && !errors.Is(err, ErrNotSaved) {
		return change, err
	}
	return change, errors.Join(err, c.Requests().Remove(request.ID))
}

// AnswerEntry is an answer as the log has it.
func AnswerEntry(request approval.Request, answer approval.Answer) auditlog.Entry {
	return auditlog.Entry{Event: auditlog.Answered, Source: auditlog.ND7, Target: request.Subject(), Text: string(answer), Grants: auditlog.Grants(request.Grants...)}
}
