package supervisor

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// holdIfUnremovable keeps the files of a work tree that the session can write but not remove.
// git worktree remove deletes its HEAD and index even after it has failed to delete the work tree.
func (g *gitWatcher) holdIfUnremovable(p *policy.Policy, w git.Worktree) {
	guarded := policy.Rule{Kind: policy.Protect, Path: w.DotGit(), Source: policy.FromPreset("git")}
	if !w.Verified || !slices.Contains(p.Rules, guarded) || p.Access(policy.Command, filepath.Join(w.Dir, "HEAD")) != policy.Writable {
		return
	}
	// Half of the places are left for the work trees that a prune would remove.
	if g.prunable[w.Dir] == nil && len(g.prunable) < maxPrunable/2 {
		g.prunable[w.Dir] = &prunable{root: w.Root, onHost: w.Root, files: map[string]*os.File{}}
	}
	if t := g.prunable[w.Dir]; t != nil {
		t.hold(w.Dir)
	}
}

// restoreHalfRemoved puts back the files of each work tree that has lost its HEAD, but neither of its pointers.
func (g *gitWatcher) restoreHalfRemoved() {
	for dir, t := range g.prunable {
		halfRemoved := func() bool {
			_, headErr := os.Lstat(filepath.Join(dir, "HEAD"))
			_, pointerErr := os.Lstat(filepath.Join(dir, "gitdir"))
			return errors.Is(headErr, fs.ErrNotExist) && pointerErr == nil && t.files["HEAD"] != nil && t.leadsTo(dir)
		}
		// The second look comes after git has finished.
		if !halfRemoved() || !outlasts(filepath.Dir(filepath.Dir(dir))) || !halfRemoved() {
			continue
		}
		name := ui.Tilde(t.root, g.run.Host.Home)
		if err := t.restoreMissing(dir); err != nil {
			g.warnOnce("git removed a part of the worktree %s, and nd7 cannot restore it: %v", name, err)
			continue
		}
		note := g.run.logNote("git could remove only a part of the worktree " + name + ", and nd7 has restored its HEAD and index")
		g.run.Out.Print(note.Hint("remove it outside nd7 with `git worktree remove --force`, or run `git restore .` there to get its tracked files back"))
	}
}

func (t *prunable) restoreMissing(dir string) error {
	fd, err := openRealDir(dir)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for name, f := range t.files {
		if err := createBelow(fd, name, io.NewSectionReader(f, 0, maxRestoredSize)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
