package control

import (
	"fmt"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Session is this process's own session, as the parts of nd7 run see it.
type Session struct {
	install.Installation
	Backend backend.Backend
	PID     int
	Name    string
	// ID names the session among all of the account's, and SessionDir is its directory.
	ID, SessionDir string
	Project        string
	// Record returns the record as it is now. Callers share it, and must not change it.
	Record func() (*session.Record, error)

	*preparations
}

// Begin makes a record the session of this process.
func Begin(in install.Installation, r *session.Record) (*Session, error) {
	if err := noteWritable(in, r, r.Policy.Rules); err != nil {
		return nil, err
	}
	if err := in.Store.Create(r); err != nil {
		return nil, fmt.Errorf("cannot make the session's record: %w", err)
	}
	s := &Session{
		Installation: in, Backend: backend.For(&r.Policy), PID: r.PID, Name: r.Name, ID: r.ID(), SessionDir: in.Store.Path(r.PID),
		Project: r.Policy.Project, Record: in.Store.Follow(r.PID), preparations: &preparations{pending: map[string]prepared{}},
	}
	go func() { _, _ = s.Record() }() // The first read takes a millisecond or two, which the caller can use.
	return s, nil
}

// Policy returns the policy as it is now, or nil if the record cannot be read.
func (s *Session) Policy() (*policy.Policy, error) {
	record, err := s.Record()
	if err != nil {
		return nil, err
	}
	return &record.Policy, nil
}

// Controller returns the controller of the session's grants.
func (s *Session) Controller() Controller {
	return Controller{Installation: s.Installation, PID: s.PID}
}

// Amend makes a change of nd7's own, such as a rule for one of its sockets.
func (s *Session) Amend(edit func(*session.Record)) error {
	_, err := s.Controller().commit(func(r *session.Record, _ *Change) error {
		edit(r)
		return nil
	})
	return err
}

// AddRules amends the policy of both profiles.
func (s *Session) AddRules(rules ...policy.Rule) error {
	return s.Amend(func(r *session.Record) { r.Policy.Rules = append(r.Policy.Rules, rules...) })
}

// SetMoves records where hidden files have been moved to. It leaves out a path that no rule can hold.
func (s *Session) SetMoves(moves []policy.Move) error {
	moves = slices.DeleteFunc(moves, func(m policy.Move) bool { return policy.CheckPath(m.From) != nil || policy.CheckPath(m.To) != nil })
	if p, err := s.Policy(); err != nil || slices.Equal(p.Moves, moves) {
		return err
	}
	return s.Amend(func(r *session.Record) { r.Policy.Moves = moves })
}

// End removes the record, with the session's directories.
func (s *Session) End() error { return s.Store.Remove(s.PID) }
