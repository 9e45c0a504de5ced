package supervisor

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// worktreeFiles are the files, in a work tree's directory in the repository, that are put back after a prune.
var worktreeFiles = []string{"gitdir", "HEAD", "index", "config.worktree", "logs/HEAD", "info/sparse-checkout"}

const (
	// maxPrunable bounds the work trees whose files are held open.
	maxPrunable = 50
	// maxRestoredSize bounds each file that is put back.
	maxRestoredSize = 1 << 30
)

// prunable is a work tree that git cannot see on one side of the sandbox, and so would prune there.
// git worktree lock would prevent that, but would make git worktree remove fail too.
type prunable struct {
	// root is the work tree as its repository names it, and onHost as nd7 sees it.
	root, onHost string
	// files holds the last version of each of worktreeFiles open, which outlasts its removal.
	files map[string]*os.File
}

// leadsTo reports whether the work tree still exists, and belongs to a directory in the repository.
func (t *prunable) leadsTo(dir string) bool {
	return isReal(t.onHost) && git.MovedPointer(t.root, t.onHost) == dir
}

func (t *prunable) close() {
	for _, f := range t.files {
		_ = f.Close()
	}
}

// holdIfPrunable keeps the files of a new work tree that is in the session's own /tmp, or is hidden from the session.
func (g *gitWatcher) holdIfPrunable(p *policy.Policy, w git.Worktree) {
	t := g.prunable[w.Dir]
	if t == nil {
		t = &prunable{files: map[string]*os.File{}}
	}
	root := filepath.Dir(git.Pointer(filepath.Join(w.Dir, "gitdir")))
	rest, inTemp := strings.CutPrefix(root, g.run.Temp+"/")
	switch {
	case w.Verified && p.Access(policy.Floor, w.Root) == policy.Hidden:
		t.root = w.Root
		t.onHost = w.Root
	case !w.Verified && inTemp && g.run.backend.Mounts:
		t.root = root
		t.onHost = filepath.Join(g.run.privateTemp(), rest)
	}
	if t.root == "" || (g.prunable[w.Dir] == nil && len(g.prunable) >= maxPrunable) {
		return
	}
	g.prunable[w.Dir] = t
	t.hold(w.Dir)
}

func (t *prunable) hold(dir string) {
	for _, name := range worktreeFiles {
		f, err := openReal(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if old := t.files[name]; old != nil {
			_ = old.Close()
		}
		t.files[name] = f
	}
}

// restorePruned puts back each directory that is gone although its work tree is
// not. git worktree remove deletes the work tree first, so only a prune does that.
func (g *gitWatcher) restorePruned() {
	for dir, t := range g.prunable {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if t.leadsTo(dir) && outlasts(filepath.Dir(filepath.Dir(dir))) {
			name := ui.Tilde(t.root, g.run.Host.Home)
			if err := t.restore(dir); err != nil {
				g.run.Out.Print(g.run.logNote("git pruned the worktree " + name + ", which it could not see, and nd7 cannot restore it: " + err.Error()))
			} else {
				g.run.Out.Print(g.run.logNote("git pruned the worktree " + name + ", which it could not see, and nd7 has restored it"))
				continue
			}
		}
		t.close()
		delete(g.prunable, dir)
	}
}

// outlasts reports whether a git directory stays whole for a moment. One that
// is being deleted does not, and a new entry in it would make rm -r fail.
func outlasts(gitDir string) bool {
	const pause = 20 * time.Millisecond
	var last []time.Time
	for range 25 {
		var now []time.Time
		for _, name := range []string{"HEAD", "config", "refs", "objects", "."} {
			info, err := os.Lstat(filepath.Join(gitDir, name))
			if err != nil {
				return false
			}
			now = append(now, info.ModTime())
		}
		if slices.EqualFunc(now, last, time.Time.Equal) {
			break
		}
		last = now
		time.Sleep(pause)
	}
	return true
}

// restore makes the directory under another name and then renames it, so that git never sees half of it.
func (t *prunable) restore(dir string) error {
	gitDir := filepath.Dir(filepath.Dir(dir))
	repository, err := openRealDir(gitDir)
	if err != nil {
		return err
	}
	defer unix.Close(repository)
	staged := "nd7-restored-" + rand.Text()[:8]
	if err := createBelow(repository, staged+"/commondir", strings.NewReader("../..\n")); err != nil {
		return err
	}
	for name, f := range t.files {
		if err := createBelow(repository, staged+"/"+name, io.NewSectionReader(f, 0, maxRestoredSize)); err != nil {
			return err
		}
	}
	// A prune ends by removing the list of work trees, if that is empty.
	for range 3 {
		err = renameBelow(repository, staged, "worktrees/"+filepath.Base(dir))
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}
