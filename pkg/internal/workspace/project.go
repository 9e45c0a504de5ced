package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// projectRepository is a repository of the project, as it was when it was read.
type projectRepository struct {
	git.Repository
	// own and common are the same, but in a linked worktree.
	own, common *gitDir
	index       *git.Index
	// branch is the ref that it has checked out, head the commit, and merging the one that it is merging. Each may be "".
	branch, head, merging string
}

// gitDir is a git directory of the project. It remembers each file that it has read, so that none can change unnoticed before an apply.
type gitDir struct {
	c    *Comparison
	path string
	refs *git.RefStore
	seen map[string]*checkpoint.Entry
}

func (c *Comparison) readRepository(repo git.Repository) (p *projectRepository, err error) {
	p = &projectRepository{Repository: repo}
	read := func(path string) (d *gitDir, err error) {
		d = &gitDir{c: c, path: path, seen: map[string]*checkpoint.Entry{}}
		d.refs, err = git.ReadRefStore(d)
		return d, err
	}
	p.own, err = read(repo.GitDir)
	if p.common = p.own; err == nil && repo.CommonDir != repo.GitDir {
		p.common, err = read(repo.CommonDir)
	}
	if err != nil {
		return nil, err
	}
	p.branch, p.head = p.own.refs.Head(p.common.refs)
	if text, _ := p.own.Read("MERGE_HEAD"); git.IsObjectID(strings.TrimSpace(string(text))) { // Mostly there is none.
		p.merging = strings.TrimSpace(string(text))
	}
	p.index, err = git.ReadIndex(p.own)
	return p, err
}

// tips returns the objects that its refs name.
func (p *projectRepository) tips() []string {
	tips := append(slices.Collect(maps.Values(p.common.refs.Targets)), p.head)
	return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(tips, func(id string) bool { return !git.IsObjectID(id) }))))
}

func (d *gitDir) version(name string) (e *checkpoint.Entry, err error) {
	e, seen := d.seen[name]
	if !seen {
		if e, err = d.c.versions.AddFile(d.c.ctx, filepath.Join(d.path, name)); err == nil {
			d.seen[name] = e
		}
	}
	return e, err
}

// Read implements git.Snapshot.
func (d *gitDir) Read(name string) ([]byte, error) {
	e, err := d.version(name)
	if err != nil || !is(e, checkpoint.File) {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	return d.c.versions.Content(e)
}

// List implements git.Snapshot.
func (d *gitDir) List(dir string, deep bool) (names []string, err error) {
	entries, err := safefile.ReadDir(filepath.Join(d.path, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		name := filepath.Join(dir, e.Name())
		if e.Type().IsRegular() && !strings.HasSuffix(name, ".lock") {
			names = append(names, name)
		} else if e.IsDir() && deep && err == nil {
			var inner []string
			inner, err = d.List(name, true)
			names = append(names, inner...)
		}
	}
	slices.Sort(names)
	return names, err
}

// write returns the edits that give some of its files new content.
func (d *gitDir) write(files ...git.FileUpdate) (edits []checkpoint.Edit, err error) {
	for _, f := range files {
		e := checkpoint.Edit{Path: filepath.Join(d.path, f.Name), GitDir: d.path}
		if e.Was, err = d.version(f.Name); err != nil {
			return nil, err
		}
		if f.Data != nil {
			e.Want = d.c.versions.AddContent(*cmp.Or(e.Was, d.seen["HEAD"]), f.Data)
		}
		edits = append(edits, e)
	}
	return edits, nil
}

// unchanged returns an edit that changes nothing for each file that says what is checked out.
func (d *gitDir) unchanged(branch string) (edits []checkpoint.Edit) {
	for _, name := range []string{"HEAD", "MERGE_HEAD", "packed-refs", "reftable/tables.list", branch} {
		if e, seen := d.seen[name]; seen {
			edits = append(edits, checkpoint.Edit{Path: filepath.Join(d.path, name), GitDir: d.path, Was: e, Want: e})
		}
	}
	return edits
}

// move returns the edits that set a ref to a commit, and log that. If the ref is checked out, HEAD logs it too.
func (p *projectRepository) move(ref, from, to, message string) (edits []checkpoint.Edit, err error) {
	entry := git.LogEntry{Old: cmp.Or(from, strings.Repeat("0", len(to))), New: to, Who: "nd7 <>", Time: time.Now().Unix(), Message: message}
	updates := map[*gitDir][]git.RefUpdate{}
	add := func(d *gitDir, name, target string) {
		logs, failure := d.refs.Logs()
		err = cmp.Or(err, failure)
		updates[d] = append(updates[d], git.RefUpdate{Name: name, Target: target, Log: append(slices.Clip(logs[name]), entry)})
	}
	if ref == "" {
		add(p.own, "HEAD", to)
	} else if add(p.common, ref, to); ref == p.branch {
		add(p.own, "HEAD", p.own.refs.Targets["HEAD"])
	}
	if ref == p.branch && from != "" {
		updates[p.own] = append(updates[p.own], git.RefUpdate{Name: "ORIG_HEAD", Target: from})
	}
	for _, d := range slices.Compact([]*gitDir{p.own, p.common}) {
		files, failure := d.refs.Update(updates[d])
		more, unread := d.write(files...)
		edits, err = append(edits, more...), cmp.Or(err, failure, unread)
	}
	return edits, err
}
