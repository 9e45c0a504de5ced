package workspace

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// This file relates the files in the two work trees to what is committed.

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
		if atStart, _ := r.committed(name); r.c.repositoryOf(name) == r && atStart.Mode != gitlink && r.blobOf(name, side{first, r.firstIndex}) != atStart {
			ids = append(ids, atStart.ID)
		}
	}
	return r.c.fetch(r.withTheirs(), ids...)
}

// followHistory gives a file the base that git would use. That is not the file as it was copied if the project has
// got some of the commits since, has left the first one, or if either side lacks what the user had not committed then.
// It returns the user's uncommitted change, if the workspace has dropped that.
func (r *Repository) followHistory(f *File) ([]drop, error) {
	c, first := r.c, f.Base
	atStart, common := r.committed(f.Name)
	if atStart.Mode == gitlink || common.Mode == gitlink || is(first, checkpoint.Directory) {
		return nil, nil
	}
	sides := []side{{first, r.firstIndex}, {f.Theirs, r.theirs.index}, {f.Ours, r.ours.index}}
	started, _, err := r.checkOut(f.Name, atStart, sides)
	if err != nil {
		return nil, err
	}
	dropped := r.hasDropped(f, drop{first, started}, started, r.firstIndex)
	if dropped {
		f.Base = started
	} else if !same(started, first) {
		f.rewritesUsers = c.versions.HasMostLines(f.Ours, started, first) && !c.versions.HasMostLines(f.Theirs, started, first)
	}
	hasBase := false
	if same(started, first) || dropped || (r.brings(f.Name) && c.versions.HasChange(f.Ours, first, started)) {
		base, isRaw, err := r.checkOut(f.Name, common, append(sides, side{started, nil}))
		if err != nil {
			return nil, err
		}
		isFiltered := r.stageOf(started) != atStart
		if hasBase = !isRaw || !isFiltered; hasBase {
			f.Base = base
		}
	}
	if !hasBase && atStart != common && r.lacks[r.start] && !same(f.Ours, f.Theirs) {
		r.unmergeable = f.Name
	}
	if !dropped || c.versions.HasChange(f.Base, started, first) { // Once both have committed it, its removal is a change like any other.
		return nil, nil
	}
	return []drop{{first, started}}, nil
}

// hasDropped reports whether the workspace has dropped a change that it had on top of a common version, and with an index that may be nil.
// A reset and new work at the same place look like an edit of the change. It counts as an edit only if most of the
// change's lines are left, or if the index shows that git has not touched the file.
func (r *Repository) hasDropped(f *File, d drop, common *checkpoint.Entry, then *git.Index) bool {
	switch {
	case same(d.with, d.without), is(d.with, checkpoint.Directory):
		return false
	case !same(d.with, common) && r.c.versions.HasChange(f.Theirs, d.with, common):
		return true
	case f.Theirs == nil: // No reset removes a committed file.
		return false
	}
	return !r.c.stillHas(f.Theirs, d) && (then == nil || !r.theirs.index.IsUntouched(r.inner(f.Name), then))
}

// brings reports whether the commits that the project lacks change a file. The repository may be nil.
func (r *Repository) brings(name string) bool {
	return r != nil && r.brought[r.inner(name)] != difference{}
}

// onlyStaged returns the names whose change the workspace has staged, and then taken out of the file.
func (r *Repository) onlyStaged() (names []string) {
	cmp.Or(r.firstIndex, &git.Index{}).Diff(r.theirs.index, func(inner string, _, entry git.IndexEntry) {
		name := filepath.Join(r.Name, inner)
		_, common := r.committed(name)
		staged, committed := entry[0], cmp.Or(r.brought[inner], difference{to: common}).to
		if staged.ID == "" || staged.ID == committed.ID || staged.Mode == gitlink || staged.SkipsWorktree() {
			return
		}
		file, _ := r.c.find(r.c.now, name) // What cannot be read counts as missing.
		if file == nil || r.blobOf(name, side{file, r.theirs.index}).ID == committed.ID {
			names = append(names, name)
		}
	})
	return names
}

// side is a version of a file in a work tree, with that work tree's index or nil.
type side struct {
	version *checkpoint.Entry
	index   *git.Index
}

// blobOf returns what git would record of a file. If the index knows the file, that takes account of filters and line ends.
func (r *Repository) blobOf(name string, s side) git.IndexStage {
	if e := s.version; is(e, checkpoint.File) && s.index != nil && s.index.IsCurrent(r.inner(name), e.Size, time.Unix(0, e.Mtime)) {
		return stage(checkpoint.GitMode(e), s.index.Entry(r.inner(name))[0].ID)
	}
	return r.stageOf(s.version)
}

// checkOut returns a committed version as a work tree has it. If none of some sides has it, it is the raw blob, which lacks what a filter would do.
func (r *Repository) checkOut(name string, committed git.IndexStage, sides []side) (e *checkpoint.Entry, isRaw bool, err error) {
	var known []*checkpoint.Entry
	for _, s := range sides {
		if committed.ID != "" && r.blobOf(name, s) == committed {
			return s.version, false, nil
		}
		known = append(known, s.version)
	}
	e, err = r.c.versionOf(r.withTheirs(), committed, r.isSHA256(), known...)
	return e, e != nil, err
}

// lacksCommitOf reports whether the project lacks the commit that the workspace had at an apply. The repository may be nil.
func (r *Repository) lacksCommitOf(a application) bool {
	return r != nil && r.lacks[r.applied[a.Base].head]
}

// isPast reports whether the common commit has another version of a file than the workspace's had at an apply, so that git's history
// knows better: that commit has been followed by others, amended or left. The repository may be nil.
func (r *Repository) isPast(a application, name string) bool {
	if r == nil {
		return false
	}
	_, changed := r.applied[a.Base].since[r.inner(name)]
	return changed
}

func (r *Repository) stageOf(e *checkpoint.Entry) git.IndexStage { return r.c.stageOf(e, r.isSHA256()) }
