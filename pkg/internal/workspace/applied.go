package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
)

// application is the record of one apply. It lets the next merge from what this one has brought.
// It is written before the project changes, and gets another name once that is complete.
type application struct {
	// Base is the checkpoint of the workspace that was applied.
	Base int `json:"base"`
	// Files are by their quoted names, since JSON holds only UTF-8.
	Files map[string]replacement `json:"files"`

	complete bool
	base     *checkpoint.Checkpoint
}

// replacement has the digests of a file of the project before and after an apply.
type replacement struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

// The prefixes of the records' names. An apply that was killed or undone is doubtful.
const completePrefix, doubtfulPrefix = "applied-", "doubtful-"

// stands reports whether the project, where a file has some digest, still has what the apply brought to that file.
// To take it for lost costs at most a needless conflict, and the opposite would drop the workspace's change.
func (a application) stands(r replacement, digest string) bool {
	if a.complete {
		return digest == r.After || digest != r.Before
	}
	return digest == r.After && digest != r.Before
}

// applications returns them, the latest first.
func (w *Workspace) applications(store *checkpoint.Store) (all []application, err error) {
	for _, prefix := range []string{completePrefix, doubtfulPrefix} {
		names, _ := fs.Glob(os.DirFS(w.path("")), prefix+"*.json") // The pattern is valid.
		for _, name := range names {
			a := application{complete: prefix == completePrefix}
			if err := readJSON(w.path(name), &a); err != nil {
				return nil, err
			}
			if a.base, err = store.Get(a.Base); err != nil {
				return nil, err
			}
			all = append(all, a)
		}
	}
	slices.SortFunc(all, func(a, b application) int { return b.Base - a.Base })
	return all, nil
}

func applicationName(prefix, session string) string { return prefix + filepath.Base(session) + ".json" }

// Doubt must be called before a session is undone, in case that was an apply.
func (s Store) Doubt(session string) (failures error) {
	records, _ := s.List() // One that cannot be read cannot be applied either.
	for _, r := range records {
		w := Workspace{Record: r, store: s}
		if err := os.Rename(w.path(applicationName(completePrefix, session)), w.path(applicationName(doubtfulPrefix, session))); !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
