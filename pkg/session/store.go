package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nd7-dev/nd7/pkg/internal/sys/account"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ErrNotFound means that no running session has the pid.
var ErrNotFound = errors.New("no such session")

// Store is a directory of sessions.
type Store struct {
	Dir string
	// Render returns a record's per-command profile. Writing the record of a
	// macOS session needs it; reading does not.
	Render func(*Record) (string, error)
}

// DefaultDir returns ~/.nd7/sessions, in the home directory of the account.
func DefaultDir() (string, error) {
	if dir := seam.Get().SessionsDir; dir != "" {
		return dir, nil
	}
	home, err := account.Home()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, account.StateName, "sessions"), nil
}

// Path returns a session's directory.
func (s Store) Path(pid int) string { return filepath.Join(s.Dir, strconv.Itoa(pid)) }

// CommandsDir returns the directory in which, on macOS, each command of a session with a limit on memory leaves a file that is named after its pid.
func (s Store) CommandsDir(pid int) string { return filepath.Join(s.Path(pid), "commands") }

// Create stores r as the calling process's session, and fills in the fields
// that identify it.
func (s Store) Create(r *Record) error {
	self, err := proc.Lookup(os.Getpid())
	if err != nil {
		return err
	}
	r.Version, r.PID, r.Start = Version, self.PID, self.Start
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	// A sweep that is removing an earlier session with this pid must finish first.
	lock, err := safefile.Lock(s.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.lockedByAnother(r.PID) {
		return fmt.Errorf("a session in another PID namespace or on another host is using %s; try again", s.Path(r.PID))
	}
	if err := s.Remove(r.PID); err != nil {
		return err
	}
	err = os.Mkdir(s.Path(r.PID), 0o700)
	if err == nil {
		err = s.lock(r.PID)
	}
	if err == nil {
		err = s.write(r)
	}
	if err != nil {
		_ = s.Remove(r.PID)
	}
	return err
}

// Read returns a session's record without asking whether its owner still runs.
func (s Store) Read(pid int) (*Record, error) {
	data, err := safefile.Read(s.recordPath(pid), maxRecordSize)
	return s.decode(pid, data, err)
}

func (s Store) recordPath(pid int) string { return filepath.Join(s.Path(pid), recordName) }

// decode returns the record in a file's content, or explains the error from reading the file.
func (s Store) decode(pid int, data []byte, err error) (*Record, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %d", ErrNotFound, pid)
	} else if err != nil {
		return nil, err
	}
	r, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", s.recordPath(pid), err)
	} else if r.PID != pid {
		return nil, fmt.Errorf("%s is corrupt: it holds the record of session %d", s.Path(pid), r.PID)
	}
	return r, nil
}

// Profile returns the per-command profile of a macOS session.
func (s Store) Profile(pid int) (string, error) {
	data, err := safefile.Read(filepath.Join(s.Path(pid), profileName), maxRecordSize)
	return string(data), err
}

// Update changes a running session's record under a lock, so that no
// concurrent change is lost. If change fails, nothing is written.
func (s Store) Update(pid int, change func(*Record) error) (*Record, error) {
	lock, err := safefile.Lock(s.Path(pid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %d", ErrNotFound, pid)
	} else if err != nil {
		return nil, err
	}
	defer lock.Close()
	r, err := s.Get(pid)
	if err != nil {
		return nil, err
	}
	before, _ := s.Profile(pid) // A Linux session has no profile.
	if err := change(r); err != nil {
		return nil, err
	}
	if err := s.write(r); err != nil {
		if before != "" {
			err = errors.Join(err, safefile.Write(filepath.Join(s.Path(pid), profileName), []byte(before), 0o600))
		}
		return nil, err
	}
	return r, nil
}

// write puts the profile before the record: a revoke that is cut short has
// then already taken effect, and can be repeated.
func (s Store) write(r *Record) error {
	if err := r.validate(); err != nil {
		return err
	}
	if r.Policy.System == policy.Darwin {
		if s.Render == nil {
			return errors.New("the store has no renderer for a macOS session")
		}
		profile, err := s.Render(r)
		if err != nil {
			return err
		}
		if err := safefile.Write(filepath.Join(s.Path(r.PID), profileName), []byte(profile), 0o600); err != nil {
			return err
		}
	}
	if r.Policy.Grants == nil {
		r.Policy.Grants = []policy.Rule{}
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return safefile.Write(s.recordPath(r.PID), data, 0o600)
}

// Remove deletes a session's directory and its scratch directories.
func (s Store) Remove(pid int) error {
	var err error
	if r, _ := s.Read(pid); r != nil {
		for i, dir := range r.MoreScratch {
			// macOS lets nobody list or remove a TemporaryItems for as long as it is in the user's temporary directory.
			if r.Scratch == "" || os.Rename(dir, filepath.Join(r.Scratch, strconv.Itoa(i))) != nil {
				err = errors.Join(err, safefile.RemoveAll(dir))
			}
		}
		err = errors.Join(err, safefile.RemoveAll(r.Scratch))
	}
	s.unlock(pid) // NFS cannot remove a directory that holds an open file.
	return errors.Join(err, safefile.RemoveAll(s.Path(pid)))
}
