package control

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/session"
)

const (
	// stopPatience is long enough for a program, and then its commands, to use their grace.
	stopPatience = 3 * sig.Grace
	// cleanUpPatience is for the last checkpoint of a large project.
	cleanUpPatience = 2 * time.Minute
)

// Stop has the session end its program and clean up, and returns once it has.
func (c Controller) Stop() error {
	change, err := c.commit(func(r *session.Record, _ *Change) error {
		r.Stop = true
		return nil
	})
	if err != nil {
		return err
	}
	owner := proc.Job{{PID: c.PID, Start: change.Record.Start}}
	owner.Signal(syscall.SIGCONT) // It may be suspended.
	if c.endsWithin(stopPatience) {
		return nil
	}
	owner.Signal(syscall.SIGTERM) // It may be waiting for an answer on its terminal.
	owner.Signal(syscall.SIGCONT)
	if c.endsWithin(cleanUpPatience) {
		return nil
	}
	return fmt.Errorf("session %d has not ended yet; if it is suspended, fg lets it finish", c.PID)
}

func (c Controller) endsWithin(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := c.Store.Get(c.PID); errors.Is(err, session.ErrNotFound) {
			return true
		}
	}
	return false
}
