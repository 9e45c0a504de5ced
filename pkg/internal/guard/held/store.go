package held

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// storeFormat is the version of an entry's file.
const storeFormat = 1

// The files of an entry's directory. The two versions are plain files, so that the user can open them.
const entryName, beforeName, afterName = "change.json", "before", "after"

// Entry is a change that waits for the user's answer.
type Entry struct {
	Change `json:"change"`
	ID     ID `json:"id"`
	// Project and Session say where it was made.
	Project string    `json:"project"`
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	// InEffect is true if the file has the change, and false if the file is as the user had it.
	InEffect bool `json:"in_effect,omitempty"`
	// Stays is true if only the user's no puts it back.
	Stays       bool `json:"stays,omitempty"`
	StoreFormat int  `json:"format"`
}

// Store keeps entries until they are answered, which may be long after their session.
type Store struct {
	// State is ~/.nd7.
	State string
}

// answer is the name of the directory that has an empty file for each change that was lately answered so.
// That is how a running session learns of `nd7 approve`.
type answer string

const (
	accepted answer = "accepted"
	declined answer = "declined"
	// wasPutBack is by the file, and not by the change.
	wasPutBack answer = "put-back"
)

// answerAge is how long an answer is remembered.
const answerAge = 30 * 24 * time.Hour

func (s Store) path(names ...string) string {
	return filepath.Join(append([]string{s.State, "held"}, names...)...)
}

// Dir is the directory whose entries change when a change is added or answered.
func (s Store) Dir() string { return s.path("pending") }

func (s Store) entryDir(id ID) string { return filepath.Join(s.Dir(), string(id)) }

// Version returns the path of the session's version of a pending change's file.
func (s Store) Version(e Entry) string { return filepath.Join(s.entryDir(e.ID), afterName) }

// save writes the entry's own file last, so that a listed entry is whole.
func (s Store) save(e Entry) error {
	dir := s.entryDir(e.ID)
	e.StoreFormat = storeFormat
	text, err := json.Marshal(e)
	if err = cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	for name, c := range map[string]*Content{beforeName: e.Before, afterName: e.After} {
		if c.isRegular() {
			err = errors.Join(err, safefile.Write(filepath.Join(dir, name), c.Data, 0o600))
		}
	}
	if err != nil {
		return err
	}
	for _, a := range []answer{accepted, declined} {
		_ = os.Remove(s.path(string(a), string(e.ID))) // Most changes have had no answer.
	}
	return safefile.Write(filepath.Join(dir, entryName), text, 0o600)
}

// load returns an entry without its content unless it is wanted.
func (s Store) load(id ID, wanted func(Entry) bool) (e Entry, err error) {
	dir := s.entryDir(id)
	text, err := safefile.Read(filepath.Join(dir, entryName), filesync.MaxSize)
	if err != nil {
		return e, err
	}
	if err = json.Unmarshal(text, &e); err == nil && (e.StoreFormat != storeFormat || e.ID != id) {
		err = errors.New("it is damaged, or a newer nd7 wrote it")
	}
	for name, c := range map[string]*Content{beforeName: e.Before, afterName: e.After} {
		if err == nil && c.isRegular() && wanted(e) {
			c.Data, err = safefile.Read(filepath.Join(dir, name), filesync.MaxSize)
		}
	}
	if err != nil {
		return e, fmt.Errorf("cannot read the held change in %s: %w", dir, err)
	}
	return e, nil
}

// Any is the test for List that takes every entry.
func Any(Entry) bool { return true }

func none(Entry) bool { return false }

// List returns the wanted entries that it can read, the oldest first.
func (s Store) List(wanted func(Entry) bool) (entries []Entry, failures error) {
	dirs, _ := os.ReadDir(s.Dir()) // Nothing has been held yet.
	for _, dir := range dirs {
		switch e, err := s.load(ID(dir.Name()), wanted); {
		case err == nil && !wanted(e):
		case err == nil:
			entries = append(entries, e)
		case !errors.Is(err, fs.ErrNotExist): // Otherwise it is being written or answered.
			failures = errors.Join(failures, err)
		}
	}
	sortEntries(entries)
	return entries, failures
}

func sortEntries(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.Path, b.Path)) })
}

// Add holds a change that has not been made.
func (s Store) Add(c Change, project, session string) error {
	return s.save(Entry{Change: c, ID: c.ID(), Project: project, Session: session, Time: time.Now()})
}

// Drop removes entries without an answer.
func (s Store) Drop(entries ...Entry) (failures error) {
	for _, e := range entries {
		failures = errors.Join(failures, s.remove(e.ID))
	}
	return failures
}

// WasAccepted reports whether the user has said yes to a change since some time.
func (s Store) WasAccepted(c Change, since time.Time) bool {
	return s.answered(c.ID(), accepted, since)
}

// Pending reports whether a change still waits for an answer.
func (s Store) Pending(id ID) bool { return safefile.Exists(filepath.Join(s.entryDir(id), entryName)) }

// Accept lets the changes that the user has been shown take effect. One that fails stays pending.
func (s Store) Accept(entries ...Entry) (failures error) {
	s.forget(accepted)
	for _, e := range removalsFirst(entries, func(e Entry) *Content { return e.After }) {
		if !s.Pending(e.ID) {
			continue
		}
		// The answer comes first, or a session that compares the file could put it back.
		err := s.mark(e.ID, accepted)
		if now, _ := s.load(e.ID, none); err == nil && !now.InEffect {
			err = e.Apply()
		}
		if err != nil {
			_ = os.Remove(s.path(string(accepted), string(e.ID)))
			failures = errors.Join(failures, fmt.Errorf("%s is unchanged: %w; the session's version is %s", e.Path, err, s.Version(e)))
			continue
		}
		failures = errors.Join(failures, s.remove(e.ID))
	}
	return failures
}

// Decline leaves the user's files as they had them, and moves the session's versions to ~/.nd7/kept. It returns where each is.
func (s Store) Decline(entries ...Entry) (kept []string, failures error) {
	s.forget(declined)
	s.forget(wasPutBack)
	for _, e := range removalsFirst(entries, func(e Entry) *Content { return e.Before }) {
		if now, err := s.load(e.ID, Any); err == nil {
			e = now
		} else {
			continue // It has been answered meanwhile.
		}
		aside, err := s.takeBack(&e)
		if to := filepath.Join(s.State, "kept", e.Session, filepath.Base(e.Path)+"."+string(e.ID)); err == nil && aside == "" && e.After.isRegular() && s.Pending(e.ID) {
			aside, err = to, errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(s.Version(e), to))
		}
		if err == nil {
			err = errors.Join(s.mark(e.ID, declined), s.remove(e.ID))
		}
		if aside != "" {
			kept = append(kept, aside)
		}
		failures = errors.Join(failures, err)
	}
	return kept, failures
}

// takeBack is putBack, but spares what the user may have added to a file while its change stayed in effect.
func (s Store) takeBack(e *Entry) (aside string, err error) {
	if !e.Stays || e.Before.IsUnread() || e.After.IsUnread() {
		return s.putBack(e)
	}
	if err := e.reversed().Apply(); err != nil {
		return "", fmt.Errorf("%s is unchanged: %w; edit it yourself, and answer yes", e.Path, err)
	}
	return "", nil
}

// putBack takes a change out of effect, and leaves it pending with the content that the file had by then.
// If nd7 could only rename that, it returns the new path, and nothing is pending.
func (s Store) putBack(e *Entry) (aside string, err error) {
	if !e.InEffect {
		return "", nil
	}
	aside, err = e.restore(func(now *Content) error {
		if now.Equal(e.After) {
			return s.save(*e)
		}
		earlier := e.ID
		e.After = now
		if e.ID = e.Change.ID(); e.ID == earlier {
			return s.save(*e)
		}
		return cmp.Or(s.save(*e), s.remove(earlier))
	})
	if errors.Is(err, errNothingToDo) {
		e.InEffect = false
		return "", s.remove(e.ID)
	}
	if err != nil {
		return aside, fmt.Errorf("%s could not be put back: %w", e.Path, err)
	}
	e.InEffect = false
	_ = s.mark(pathID(e.Path), wasPutBack) // If the store cannot be written, the next call fails too.
	if aside != "" {
		return aside, s.remove(e.ID)
	}
	return "", s.save(*e)
}

// removalsFirst orders entries so that a file can take the place of a directory or a symlink, and the reverse.
func removalsFirst(entries []Entry, wanted func(Entry) *Content) []Entry {
	rank := func(e Entry) int {
		if wanted(e) == nil {
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(entries), func(a, b Entry) int { return rank(a) - rank(b) })
}

func (s Store) remove(id ID) error {
	_ = os.Remove(filepath.Join(s.entryDir(id), entryName)) // The entry goes in one step.
	return os.RemoveAll(s.entryDir(id))
}

// forget removes the old answers.
func (s Store) forget(a answer) {
	dir := s.path(string(a))
	old, _ := os.ReadDir(dir) // It is made with the first.
	for _, e := range old {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > answerAge {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

func (s Store) mark(id ID, a answer) error {
	dir := s.path(string(a))
	return errors.Join(os.MkdirAll(dir, 0o700), safefile.Write(filepath.Join(dir, string(id)), nil, 0o600))
}

// answered reports whether a change has had an answer since some time.
func (s Store) answered(id ID, a answer, since time.Time) bool {
	const clockTick = 20 * time.Millisecond // A file's time lags behind the clock.
	info, err := os.Lstat(s.path(string(a), string(id)))
	return err == nil && info.ModTime().After(since.Add(-clockTick))
}
