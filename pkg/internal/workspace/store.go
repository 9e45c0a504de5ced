// Package workspace keeps the private copies of projects in which sessions work, says
// what has changed in one, and brings that to the project. A copy is untrusted: it is read
// only through checkpoints and by a confined git, and nothing in it is run.
package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Version is the format of the records that this package writes.
const Version = 1

const (
	recordName    = "workspace.json"
	maxRecordSize = 256 << 20
)

// Record is what nd7 knows of a workspace. It lies in ~/.nd7, and is written when the copy is whole.
type Record struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Origin is the directory that was copied, and Dir the copy.
	Origin  string    `json:"origin"`
	Dir     string    `json:"dir"`
	Created time.Time `json:"created"`
	// Base is the checkpoint of the copy as it was made.
	Base int `json:"base"`
}

// Workspace is one that is open. Until it is closed, it cannot be discarded.
type Workspace struct {
	Record
	store Store
	lock  *os.File
}

// Store is the account's workspaces.
type Store struct{ install.Installation }

// ErrNotFound means that a project has no workspace of some name.
var ErrNotFound = errors.New("there is no workspace")

// key returns the relative path of a workspace, among the records and among the copies.
func key(origin, name string) string {
	return filepath.Join(fmt.Sprintf("%.24s-%.4x", filepath.Base(origin), sha256.Sum256([]byte(origin))), name)
}

func (s Store) records() string { return filepath.Join(s.StateDir(), "workspaces") }

func (w *Workspace) path(name string) string {
	return filepath.Join(w.store.records(), key(w.Origin, w.Name), name)
}

// scratch returns the directory of git's temporary repositories. No workspace can have its name.
func (w *Workspace) scratch() string { return w.Dir + "+git" }

// OriginOf returns what a workspace of a project copies: all of its repository, if it is in one.
func (s Store) OriginOf(project string) string {
	if r, inside := s.At(project); inside {
		return r.Origin
	}
	if root := s.RepositoryRoot(project); root != "" {
		return root
	}
	return project
}

// List returns the records that can be read, of all projects.
func (s Store) List() (records []Record, failures error) {
	files, _ := fs.Glob(os.DirFS(s.records()), "*/*/"+recordName) // The pattern is valid.
	for _, file := range files {
		r, err := readRecord(filepath.Join(s.records(), file))
		if err == nil {
			records = append(records, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return records, failures
}

// At returns the workspace whose copy holds a real path.
func (s Store) At(path string) (Record, bool) {
	if !s.System.Within(path, s.WorkspacesDir()) {
		return Record{}, false
	}
	records, _ := s.List() // `nd7 workspace list` reports one that is damaged.
	for _, r := range records {
		if s.System.Within(path, r.Dir) {
			return r, true
		}
	}
	return Record{}, false
}

func readRecord(path string) (r Record, err error) {
	if err := readJSON(path, &r); err != nil {
		return r, err
	}
	if r.Version != Version {
		return r, fmt.Errorf("%s has format %d, and this nd7 reads %d", path, r.Version, Version)
	}
	return r, nil
}

func readJSON[T any](path string, value *T) error {
	data, err := safefile.Read(path, maxRecordSize)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return safefile.Write(path, data, 0o600)
}

// Open opens a workspace that exists.
func (s Store) Open(origin, name string) (*Workspace, error) {
	if err := session.CheckName(name); err != nil {
		return nil, err
	}
	w := &Workspace{Record: Record{Origin: origin, Name: name}, store: s}
	err := w.take(unix.LOCK_SH)
	if err == nil {
		w.Record, err = readRecord(w.path(recordName))
	}
	if err == nil {
		return w, nil
	}
	w.Close()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w %s of %s; `nd7 workspace list` shows those that there are", ErrNotFound, name, ui.Tilde(origin, s.Home))
	}
	return nil, err
}

// Enter opens a workspace, and makes it if there is none. It says what it does, and what the copy lacks.
func (s Store) Enter(ctx context.Context, origin, name string, o MakeOptions) (*Workspace, error) {
	for {
		w, err := s.Open(origin, name)
		if errors.Is(err, ErrNotFound) {
			err = s.make(ctx, origin, name, o)
		}
		switch {
		case w != nil:
			return w, nil
		case errors.Is(err, errBusy) && ctx.Err() == nil: // Another nd7 is making it, or discarding it.
			time.Sleep(50 * time.Millisecond)
		case err != nil:
			return nil, err
		}
	}
}

var errBusy = errors.New("another nd7 is using the workspace")

// take locks the directory of the record. It does not wait.
func (w *Workspace) take(how int) (err error) {
	if w.lock == nil {
		w.lock, err = os.Open(w.path(""))
	}
	if err != nil {
		return err
	}
	err = unix.Flock(int(w.lock.Fd()), how|unix.LOCK_NB)
	locked, _ := w.lock.Stat() // Without it, the two are not the same.
	named, _ := os.Stat(w.path(""))
	if errors.Is(err, unix.EWOULDBLOCK) || (err == nil && !os.SameFile(locked, named)) {
		return errBusy
	}
	return err
}

// Close releases the workspace.
func (w *Workspace) Close() { _ = w.lock.Close() }

// reducedName exists if the latest session had no namespaces. Git is then confined as that was.
const reducedName = "reduced"

// SetReduced notes whether a session that is about to start has no namespaces.
func (w *Workspace) SetReduced(reduced bool) error {
	if reduced {
		return safefile.Write(w.path(reducedName), nil, 0o600)
	}
	return os.RemoveAll(w.path(reducedName))
}

// Conversation returns the ID of an agent's conversation in the workspace, as the session has reported it, or "".
func (w *Workspace) Conversation(agent string) string {
	id, _ := safefile.Read(w.path("conversation-"+agent), 1<<10) // There may have been none.
	return string(id)
}

// SetConversation saves that ID.
func (w *Workspace) SetConversation(agent, id string) error {
	return safefile.Write(w.path("conversation-"+agent), []byte(id), 0o600)
}
