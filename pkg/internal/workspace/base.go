package workspace

import (
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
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

// chooseBase begins with what the two sides' histories have in common, and goes on to each applied version that the project still has.
func (c *Comparison) chooseBase(f *File) (err error) {
	if f.common, err = c.find(c.first, f.Name); err != nil {
		return err
	}
	r := c.repositoryOf(f.Name)
	if r != nil {
		if err := r.followHistory(f); err != nil {
			return err
		}
	}
	f.Base = f.common
	for _, a := range c.applications {
		did, has := a.Files[strconv.Quote(f.Name)]
		if !has {
			continue
		}
		applied, err := c.find(a.base, f.Name)
		if err != nil {
			return err
		}
		switch ours := f.Ours.Digest(); {
		case !same(f.common, applied) && c.versions.HasChange(f.Ours, f.common, applied):
			f.Base, f.Diverged = applied, false
		case c.versions.HasChange(f.Ours, f.Base, applied) && !r.isPast(a, f.Name):
			f.Base = applied
		case ours == did.Before || r.isPast(a, f.Name):
		case ours == did.After: // It has the markers of a conflict.
			f.Base = applied
		case c.versions.HasChange(f.Ours, applied, f.Base) || r.lacksCommitOf(a):
		default:
			f.Base, f.Diverged = applied, true
		}
	}
	f.Diverged = f.Diverged && !same(f.Ours, f.Theirs)
	return nil
}

// committed returns what the commit from which the workspace was made has of a file, and what the one has that both sides have now.
func (r *Repository) committed(name string) (atStart, common git.IndexStage) {
	atStart = r.atStart[r.inner(name)].to
	if d, moved := r.sinceStart[r.inner(name)]; moved {
		return atStart, d.to
	}
	return atStart, atStart
}

// prefetch reads, with one run of git, the committed versions that followHistory will need of some files.
func (r *Repository) prefetch(names []string) error {
	var ids []string
	for _, name := range names {
		first, err := r.c.find(r.c.first, name)
		if err != nil {
			return err
		}
		if atStart, _ := r.committed(name); r.c.repositoryOf(name) == r && atStart.Mode != gitlink && r.stageOf(first) != atStart {
			ids = append(ids, atStart.ID)
		}
	}
	return r.c.fetch(r.withTheirs(), ids...)
}

// followHistory gives a file the base that git would use. The file stays as it was copied only if
// that had a change of the user's which was not committed, or a filter's, and both sides still have some of that.
func (r *Repository) followHistory(f *File) error {
	c, first := r.c, f.common
	atStart, common := r.committed(f.Name)
	_, isBrought := r.brought[r.inner(f.Name)]
	if atStart.Mode == gitlink || common.Mode == gitlink || is(first, checkpoint.Directory) {
		return nil
	}
	started, err := c.versionOf(r.withTheirs(), atStart, r.isSHA256(), first, f.Theirs, f.Ours)
	if err != nil {
		return err
	}
	switch {
	case same(started, first):
	case c.versions.HasChange(f.Theirs, first, started):
		if same(f.Theirs, started) && atStart == common {
			f.dropped = true
			return nil
		}
	case isBrought && c.versions.HasChange(f.Ours, first, started):
	default:
		if atStart != common && r.lacks[r.start] && !same(f.Ours, f.Theirs) {
			r.unmergeable = f.Name
		}
		return nil
	}
	f.common, err = c.versionOf(r.withTheirs(), common, r.isSHA256(), started, f.Theirs, f.Ours)
	return err
}

// lacksCommitOf reports whether the project lacks the commit that the workspace had at an apply. The repository may be nil.
func (r *Repository) lacksCommitOf(a application) bool { return r != nil && r.lacks[r.heads[a.Base]] }

// isPast reports whether the project has a later commit to a file than the workspace had at an apply. The repository may be nil.
func (r *Repository) isPast(a application, name string) bool {
	if r == nil || r.lacksCommitOf(a) {
		return false
	}
	_, changed := r.sinceApplied[a.Base][r.inner(name)]
	return changed
}

func (r *Repository) stageOf(e *checkpoint.Entry) git.IndexStage { return r.c.stageOf(e, r.isSHA256()) }
