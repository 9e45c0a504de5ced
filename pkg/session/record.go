// Package session stores the records of running sessions, one directory for each
// under ~/.nd7/sessions.
package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// Version is the format of the records that this package writes.
const Version = 1

const (
	recordName    = "record.json"
	profileName   = "policy.sb"
	maxRecordSize = 16 << 20
)

// Record is one session.
type Record struct {
	Version int `json:"version"`
	// PID and Start name the process that owns the session. Start is the
	// kernel's start time, so a later process with the same pid has a different one.
	PID     int       `json:"pid"`
	Start   uint64    `json:"start"`
	Began   time.Time `json:"began"`
	Program []string  `json:"program"`
	// Name is empty, or passes [CheckName]. Several sessions can have the same.
	Name string `json:"name,omitempty"`
	// Agent names the coding agent that Program is, if it is one.
	Agent string `json:"agent,omitempty"`
	// Routed is true if the agent sends its shell commands through nd7-exec.
	Routed bool `json:"routed,omitempty"`
	// Restartable is true if the session can restart its agent. It does so whenever Restarts grows.
	Restartable bool `json:"restartable,omitempty"`
	Restarts    int  `json:"restarts,omitempty"`
	// Withheld names the variables that the program started without, and Released those of them that a restart has given it.
	Withheld []string `json:"withheld,omitempty"`
	Released []string `json:"released,omitempty"`
	// Kept names the variables that the user has let it have from its start.
	Kept []string `json:"kept,omitempty"`
	// ServesSecrets is true if the session's proxy can keep secrets. Env holds the variables that each
	// command gets for those that were granted live. They have placeholders, and never a secret's value.
	ServesSecrets bool     `json:"serves_secrets,omitempty"`
	Env           []string `json:"env,omitempty"`
	// Limits bound what the session uses. Stop is true once the user has asked it to end.
	Limits Limits `json:"limits,omitzero"`
	Stop   bool   `json:"stop,omitempty"`
	// Ports has, for each port on the machine that leads into the session, the port inside.
	Ports map[uint16]uint16 `json:"ports,omitempty"`
	// Shell runs each command that goes through nd7-exec.
	Shell string `json:"shell"`
	// Scratch is a temporary directory elsewhere that is removed with the session.
	Scratch string `json:"scratch,omitempty"`
	// MoreScratch are further directories that are removed with it.
	MoreScratch []string      `json:"more_scratch,omitempty"`
	Policy      policy.Policy `json:"policy"`
}

// Limits are what nd7 run lets a session use. A value of 0 is no limit.
type Limits struct {
	// Memory is the most bytes for its commands together.
	Memory  int64         `json:"memory,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// ID names the session among all that this account has run.
func (r *Record) ID() string {
	return fmt.Sprintf("%s-%d", r.Began.UTC().Format("20060102T150405Z"), r.PID)
}

func decode(data []byte) (*Record, error) {
	var r Record
	err := json.Unmarshal(data, &r)
	if r.Version > Version {
		return nil, fmt.Errorf("has format %d, and this nd7 reads up to %d: use the nd7 that started the session", r.Version, Version)
	}
	if err == nil {
		err = r.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("is corrupt: %w", err)
	}
	return &r, nil
}

func (r *Record) validate() error {
	if r.Version < 1 || r.PID < 1 || len(r.Program) == 0 || !filepath.IsAbs(r.Shell) {
		return errors.New("it lacks a version, a pid, a program or a shell")
	}
	return r.Policy.Validate()
}
