// Package replica makes a copy of a project that shares nothing with it. It runs no git.
package replica

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/treecopy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Progress says how far a copy has come.
type Progress struct{ Done, Total treecopy.Counts }

func (p *Progress) String() string {
	total, bytes := p.Total.Entries.Load(), p.Total.Bytes.Load()
	return fmt.Sprintf("copying the project: %d of %s, %s of %s",
		min(p.Done.Entries.Load(), total), ui.Count(int(total), "file"), size(min(p.Done.Bytes.Load(), bytes)), size(bytes))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// Report says what a copy lacks.
type Report struct{ Notes []ui.Note }

// pass goes through a project once, to measure it or to copy it.
type pass struct {
	ctx    context.Context
	copier treecopy.Copier
	// top is the project, and copy where it goes.
	top, copy string
	// named has the git directories in the project to which a .git leads. The measuring finds them for the copying.
	named *sync.Map

	mu                    sync.Mutex
	unreadable, worktrees []string
}

// Make copies a project, whose path must be real, to a path that does not exist. The caller removes that after a failure.
func Make(ctx context.Context, from, to string, progress *Progress) (Report, error) {
	parent := safefile.Resolve("/", filepath.Dir(to))
	if parent == "" || strings.HasPrefix(parent+"/", strings.TrimSuffix(from, "/")+"/") {
		return Report{}, fmt.Errorf("%s must be a directory outside the project", filepath.Dir(to))
	}
	to = filepath.Join(parent, filepath.Base(to))
	var named sync.Map
	run := func(method treecopy.Method, counts *treecopy.Counts) (Report, error) {
		p := &pass{ctx: ctx, top: from, copy: to, named: &named, copier: treecopy.Copier{Method: method, Counts: counts}}
		p.copier.Unreadable = func(path string) { p.leftOut(&p.unreadable, path) }
		err := p.copier.Tree(ctx, from, to, p.workTree)
		return p.report(), err
	}
	if _, err := run(treecopy.Measure, &progress.Total); err != nil {
		return Report{}, err
	}
	method, err := fit(&progress.Total, parent)
	if err != nil {
		return Report{}, err
	}
	report, err := run(method, &progress.Done)
	if errors.Is(err, treecopy.ErrNoClone) {
		err = noRoom(progress.Total.Bytes.Load(), parent)
	}
	return report, err
}

// fit returns the method for which there is room in a directory. Where only clones would fit, the first file shows whether there are any.
func fit(total *treecopy.Counts, dir string) (treecopy.Method, error) {
	// entrySize is about what an inode and a name take.
	const entrySize = 600
	entries := total.Entries.Load()
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) == nil && st.Files > 0 && st.Ffree < uint64(entries) {
		return 0, fmt.Errorf("the copy has %s, and the disk of %s has inodes for %d", ui.Count(int(entries), "file"), dir, st.Ffree)
	}
	switch spare := checkpoint.SpareDisk(dir, false) - entries*entrySize; {
	case spare < 0:
		return 0, noRoom(total.Bytes.Load(), dir)
	case spare < total.Bytes.Load():
		return treecopy.Clone, nil
	}
	return treecopy.CloneOrCopy, nil
}

func noRoom(needed int64, dir string) error {
	return fmt.Errorf("the copy needs %s, and the disk of %s has %s to spare", size(needed), dir, size(checkpoint.SpareDisk(dir, false)))
}

func (p *pass) leftOut(list *[]string, path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, strings.TrimPrefix(path, p.top+"/"))
}

func (p *pass) report() (r Report) {
	add := func(what string, paths []string) {
		if slices.Sort(paths); len(paths) > 0 {
			r.Notes = append(r.Notes, ui.Notef("the workspace lacks %s: %s", what, strings.Join(ui.Shorten(slices.Compact(paths), 5), ", ")))
		}
	}
	add("the other worktrees in the project", p.worktrees)
	add("what could not be read", p.unreadable)
	return r
}
