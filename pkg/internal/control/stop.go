package control

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/session"
)

// stopPatience allows for the grace of the program and of its commands, and for the last checkpoint of a large project.
const stopPatience = 2 * time.Minute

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
	owner.Signal(syscall.SIGTERM) // This also ends a question on its terminal.
	owner.Signal(syscall.SIGCONT)
	for deadline := time.Now().Add(stopPatience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := c.Store.Get(c.PID); errors.Is(err, session.ErrNotFound) {
			return nil
		}
	}
	return fmt.Errorf("session %d has not ended yet; if it is suspended, fg lets it finish", c.PID)
}

// Stopping reports whether the user has asked the session to end.
func (s *Session) Stopping() bool {
	record, err := s.Record()
	return err == nil && record.Stop
}
