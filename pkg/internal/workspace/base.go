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
	// doubtFinal has no hint, since the workspace's commit becomes the base once it is merged.
	doubtFinal     = "the workspace has dropped or stashed uncommitted changes that you have too"
	doubtDropped   = doubtFinal + hintToName
	doubtRewritten = "you have changed what an earlier apply brought" + hintToName
	hintToName     = "; name the file to apply that too"
)

// drop is a change that both sides had, and that the workspace has taken out without a commit of it, as a reset, a stash or a clean does.
// It is left out of the base, so that the project keeps it.
type drop struct{ with, without *checkpoint.Entry }

// stillHas reports whether a version has a change, or most of its lines.
func (c *Comparison) stillHas(e *checkpoint.Entry, d drop) bool {
	return c.versions.HasChange(e, d.without, d.with) || c.versions.HasMostLines(e, d.without, d.with)
}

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
	common, rewritten, reason := f.Base, false, doubtDropped
	for _, a := range c.applications {
		did, applies := a.Files[strconv.Quote(f.Name)]
		if !applies || r.isPast(a, f.Name) {
			continue
		}
		applied, err := c.versionAt(a.base, f)
		if err != nil {
			return err
		}
		switch fate, d := c.judge(f, common, applied, did, r.lacksCommitOf(a), r.brings(f.Name)), (drop{applied, f.Base}); {
		case fate == lost:
			continue
		case r != nil && r.hasDropped(f, d, common, r.applied[a.Base].index):
			if drops = append(drops, d); r.brings(f.Name) {
				reason = doubtFinal
			}
		case fate == unclear:
			rewritten = true
		case rewritten:
			rewritten = !c.versions.HasChange(f.Ours, common, applied)
		}
		if base, ok := c.without(drops, applied); ok {
			f.Base = base
		}
	}
	drops = slices.DeleteFunc(drops, func(d drop) bool { return !c.stillHas(f.Ours, d) })
	switch {
	case same(f.Ours, f.Theirs):
	case rewritten:
		f.doubt, f.fullBase = doubtRewritten, c.with(drops, common)
	case len(drops) > 0:
		f.doubt, f.fullBase = reason, c.with(drops, f.Base)
	}
	return nil
}

// without takes some changes out of a version that still has them, if it can.
func (c *Comparison) without(drops []drop, e *checkpoint.Entry) (*checkpoint.Entry, bool) {
	for _, d := range slices.Backward(drops) {
		if merged, ok := c.versions.Merge(e, d.with, d.without); ok {
			e = merged
		} else if c.stillHas(e, d) {
			return nil, false
		}
	}
	return e, true
}

// with puts some changes back into a version. One that does not fit there brings its own version.
func (c *Comparison) with(drops []drop, e *checkpoint.Entry) *checkpoint.Entry {
	for _, d := range drops {
		var fits bool
		if e, fits = c.versions.Merge(e, d.without, d.with); !fits {
			e = d.with
		}
	}
	return e
}

// followRenames takes a new file that the workspace has only moved for a rename, and not for a drop.
func (c *Comparison) followRenames() {
	added := map[string]bool{}
	for _, f := range c.Files {
		if f.Base == nil && f.Ours == nil && is(f.Theirs, checkpoint.File) && f.Theirs.Size > 0 && f.Left.Why == "" {
			added[f.Theirs.Digest()] = true
		}
	}
	for _, f := range c.Files {
		if f.Theirs == nil && added[f.fullBase.Digest()] {
			f.resolveDoubt()
		}
	}
}

// fate is what has become of a change that an apply has brought.
type fate int

const (
	unclear fate = iota
	kept
	lost
)

// judge says whether the project has the change from a file's base so far to a version that was applied.
// isBrought is true if a commit to the file is about to be merged.
func (c *Comparison) judge(f *File, common, applied *checkpoint.Entry, did replacement, lacksCommit, isBrought bool) fate {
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
	case (f.Base == nil || isBrought) && c.versions.HasMostLines(f.Ours, f.Base, applied): // The user has edited it.
		return kept
	case isBrought: // No later apply could bring it, since git will count the commit as merged.
		return lost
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
