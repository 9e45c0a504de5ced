package nd7exec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/session"
)

// DarwinShell is the shell on macOS when the user's is neither bash nor zsh.
const DarwinShell = "/bin/zsh"

// Seatbelt is the exit on macOS. It is portable so that every system tests it.
type Seatbelt struct {
	Kernel    libsandbox.Kernel
	Processes proc.Table
	// Parent is the caller's pid.
	Parent      int
	SessionsDir func() (string, error)
	// Setenv, unless it is nil, is given each variable that the record has for commands, once this process is confined.
	Setenv func(name, value string) error
}

func runSeatbelt(command string) error {
	shell, err := Seatbelt{Kernel: libsandbox.System{}, Processes: proc.Lookup, Parent: os.Getppid(), Setenv: os.Setenv, SessionsDir: session.DefaultDir}.Enter()
	if err != nil {
		return err
	}
	return execShell(shell, command)
}

// Enter confines this process with its session's per-command profile, and
// returns the shell to run.
func (s Seatbelt) Enter() (string, error) {
	confined, err := s.Kernel.Confined()
	if err != nil {
		return "", err
	}
	if confined {
		// Called from a command. There is nothing to widen, and the
		// record, with its choice of shell, is hidden from here.
		return DarwinShell, nil
	}
	dir, err := s.SessionsDir()
	if err != nil {
		return "", err
	}
	store := session.Store{Dir: dir}
	record, err := s.owner(store)
	if err != nil {
		return "", err
	}
	profile, err := store.Profile(record.PID)
	if err != nil {
		return "", fmt.Errorf("session %d has no policy: %w", record.PID, err)
	}
	if record.Limits.Memory > 0 {
		if err := os.WriteFile(filepath.Join(store.CommandsDir(record.PID), strconv.Itoa(os.Getpid())), nil, 0o600); err != nil {
			return "", err
		}
	}
	if err := libsandbox.Confine(s.Kernel, profile); err != nil {
		return "", err
	}
	for _, entry := range record.Env {
		if name, value, _ := strings.Cut(entry, "="); s.Setenv != nil {
			err = errors.Join(err, s.Setenv(name, value))
		}
	}
	return record.Shell, err
}

// owner returns the session of the nearest ancestor that has one. A record
// that cannot be read ends the walk: a session further up may be wider.
func (s Seatbelt) owner(store session.Store) (*session.Record, error) {
	for ancestor, err := range s.Processes.Ancestry(s.Parent) {
		if err != nil {
			return nil, fmt.Errorf("cannot follow this process's ancestors: %w", err)
		}
		record, err := store.Read(ancestor.PID)
		if err != nil && !errors.Is(err, session.ErrNotFound) {
			return nil, err
		}
		if err == nil && record.Start == ancestor.Start {
			return record, nil
		}
	}
	return nil, errNoSession
}
