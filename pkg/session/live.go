package session

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Get returns the record of a running session.
func (s Store) Get(pid int) (*Record, error) {
	r, err := s.Read(pid)
	if dead(pid, r) {
		return nil, fmt.Errorf("%w: %d", ErrNotFound, pid)
	}
	return r, err
}

// List returns the running sessions in order of pid. Beside them it returns an
// error for each running session whose record cannot be read.
func (s Store) List() ([]*Record, error) {
	pids, err := s.pids()
	var records []*Record
	for _, pid := range pids {
		switch r, getErr := s.Get(pid); {
		case getErr == nil:
			records = append(records, r)
		case !errors.Is(getErr, ErrNotFound):
			err = errors.Join(err, getErr)
		}
	}
	return records, err
}

// Stale returns the pids of the sessions that were killed before they could clean up.
func (s Store) Stale() ([]int, error) {
	pids, err := s.pids()
	return slices.DeleteFunc(pids, func(pid int) bool {
		r, _ := s.Read(pid)
		return !dead(pid, r) || s.lockedByAnother(pid)
	}), err
}

// Sweep removes the stale sessions.
func (s Store) Sweep() error {
	lock, err := safefile.Lock(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	pids, err := s.Stale()
	for _, pid := range pids {
		err = errors.Join(err, s.Remove(pid))
	}
	return err
}

// dead is true only on proof that the owner is gone: there is no such process, or
// another one under its pid. r is nil where the record cannot be read.
func dead(pid int, r *Record) bool {
	if pid < 1 || errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return true
	}
	info, err := proc.Lookup(pid)
	return err == nil && r != nil && info.Start != r.Start
}

func (s Store) pids() ([]int, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var pids []int
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && pid > 0 && e.IsDir() {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids, err
}
