package workspace

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
)

// This file finds the version from which a file is merged. One that is too old costs a
// needless conflict, and one that is too new would drop the workspace's change.

// application is the record of one apply. It is written before the project changes, and proves
// nothing by itself: the apply may have been killed, undone or reset. Only the project's files tell.
type application struct {
	// Base is the checkpoint of the workspace that was applied.
	Base int `json:"base"`
	// Files are by their quoted names, since JSON holds only UTF-8.
	Files map[string]replacement `json:"files"`

	base *checkpoint.Checkpoint
}

// replacement has the digests of a file of the project before and after an apply.
type replacement struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

const applicationPrefix = "applied-"

// applicationPath returns that of the record of an apply, which the project's checkpoints have as a session.
func (w *Workspace) applicationPath(session string) string {
	return w.path(applicationPrefix + session + ".json")
}

// readApplications reads them, the oldest first.
func (c *Comparison) readApplications() (err error) {
	names, _ := fs.Glob(os.DirFS(c.path("")), applicationPrefix+"*.json") // The pattern is valid.
	c.applications = make([]application, len(names))
	for i, name := range names {
		a := &c.applications[i]
		if err := readJSON(c.path(name), a); err != nil {
			return err
		}
		if a.base, err = c.versions.Get(a.Base); err != nil {
			return err
		}
	}
	slices.SortFunc(c.applications, func(a, b application) int { return a.Base - b.Base })
	return nil
}

// The reasons for which a part of the workspace's change may be missing from a merge.
const (
	doubtDropped   = "the workspace has dropped or stashed uncommitted changes that you have too"
	doubtRewritten = "you have changed what an earlier apply brought"
)

// drop is a change that both sides had, and that the workspace has taken out whole without a commit of it, as a reset, a stash or a clean does.
// It is left out of the base, so that the project keeps it.
type drop struct{ with, without *checkpoint.Entry }

// chooseBase begins with what the two sides' histories have in common, and goes on to each applied version that the project still has.
func (c *Comparison) chooseBase(f *File) (err error) {
	if f.Base, err = c.versionAt(c.first, f); err != nil {
		return err
	}
	var drops []drop
	r := c.repositoryOf(f.Name)
	if r != nil {
		if drops, err = r.followHistory(f); err != nil {
			return err
		}
	}
	has, common, rewritten := c.versions.HasChange, f.Base, false
	for _, a := range c.applications {
		did, applies := a.Files[strconv.Quote(f.Name)]
		if !applies || r.isPast(a, f.Name) {
			continue
		}
		applied, err := c.versionAt(a.base, f)
		if err != nil {
			return err
		}
		switch fate := c.judge(f, common, applied, did, r.lacksCommitOf(a)); {
		case fate == lost:
			continue
		case r != nil && !same(applied, common) && !is(applied, checkpoint.Directory) && has(f.Theirs, applied, common):
			drops = append(drops, drop{applied, common})
		case fate == unclear:
			rewritten = true
		case rewritten:
			rewritten = !has(f.Ours, common, applied)
		}
		if base, ok := c.without(drops, applied); ok {
			f.Base, f.wasApplied = base, true
		}
	}
	drops = slices.DeleteFunc(drops, func(d drop) bool { return has(f.Ours, d.with, d.without) })
	switch {
	case same(f.Ours, f.Theirs):
	case rewritten:
		f.doubt, f.fullBase = doubtRewritten, common
	case len(drops) > 0:
		f.doubt, f.fullBase = doubtDropped, drops[len(drops)-1].with
	}
	return nil
}

// without takes some changes out of a version, if it can.
func (c *Comparison) without(drops []drop, e *checkpoint.Entry) (_ *checkpoint.Entry, ok bool) {
	for _, d := range slices.Backward(drops) {
		if e, ok = c.versions.Merge(e, d.with, d.without); !ok {
			return nil, false
		}
	}
	return e, true
}

// fate is what has become of a change that an apply has brought.
type fate int

const (
	unclear fate = iota
	kept
	lost
)

// judge says whether the project has the change from a file's base so far to a version that was applied.
func (c *Comparison) judge(f *File, common, applied *checkpoint.Entry, did replacement, lacksCommit bool) fate {
	has, ours := c.versions.HasChange, f.Ours.Digest()
	switch {
	case has(f.Ours, f.Base, applied):
		return kept
	case ours == did.Before, has(f.Ours, applied, f.Base):
		return lost
	case ours == did.After: // It has the markers of a conflict.
		return kept
	case lacksCommit: // The merge was aborted, or reset.
		return lost
	case !same(common, applied) && has(f.Ours, common, applied):
		return kept
	case f.Base == nil && c.versions.HasMostLines(f.Ours, nil, applied): // The user has edited the new file.
		return kept
	}
	return unclear
}

// versionAt returns the workspace's version of a file, with the project's permissions. As in git, only whether it is executable counts as a change.
func (c *Comparison) versionAt(at *checkpoint.Checkpoint, f *File) (*checkpoint.Entry, error) {
	e, err := c.find(at, f.Name)
	if like := cmp.Or(f.Ours, f.Theirs); is(e, checkpoint.File) && is(like, checkpoint.File) {
		return new(withPermissions(*e, like.Mode, e.Mode&0o100 != 0)), err
	}
	return e, err
}

// withPermissions returns a version with some permissions, and executable or not.
func withPermissions(e checkpoint.Entry, mode uint32, executable bool) checkpoint.Entry {
	switch e.Mode = mode; {
	case executable == (mode&0o100 != 0):
	case executable:
		e.Mode |= mode&0o444>>2 | 0o100
	default:
		e.Mode &^= 0o111
	}
	return e
}
