package guard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// leftWorktree is a work tree in the temporary directory that is removed with the session.
type leftWorktree struct {
	// dir is its directory in the repository. inside and outside are its root, as the session and nd7 see it.
	dir, inside, outside string
}

// keepWorktrees moves the work trees out of the session's temporary directory, and
// points their repositories at them. The session's processes have ended.
func (g *Guard) keepWorktrees() {
	moved := map[string]string{}
	for _, w := range g.leftWorktrees() {
		var kept string
		var err error
		for from, to := range moved {
			if rest, nested := strings.CutPrefix(w.outside, from+"/"); nested {
				kept = filepath.Join(to, rest)
			}
		}
		if kept == "" {
			kept, err = g.keepTree(w.outside)
		}
		if err != nil {
			g.report.Print(g.report.Logged(fmt.Sprintf("the worktree %s could not be kept: %v", w.inside, err)))
			continue
		}
		moved[w.outside] = kept
		note := g.report.Logged(fmt.Sprintf("the worktree %s was in the session's own temporary directory, and is kept as %s", w.inside, ui.Tilde(kept, g.Home)))
		dotGit := filepath.Join(kept, ".git")
		err = errors.Join(safefile.Write(filepath.Join(w.dir, "gitdir"), []byte(dotGit+"\n"), 0o644), safefile.Write(dotGit, []byte("gitdir: "+w.dir+"\n"), 0o644))
		if err != nil {
			note = note.Hint(shellword.Join("git", "worktree", "repair", kept))
		}
		g.report.Print(note.Hint(shellword.Join("git", "worktree", "move", kept) + " NEW-PATH"))
	}
}

// keepTree moves a directory to a new one under ~/.nd7/kept, or beside the temporary directory if that is on another file system.
func (g *Guard) keepTree(tree string) (string, error) {
	moveInto := func(dir, pattern string) (string, error) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		parent, err := os.MkdirTemp(dir, pattern)
		if err != nil {
			return "", err
		}
		kept := filepath.Join(parent, filepath.Base(tree))
		if err := os.Rename(tree, kept); err != nil {
			return "", errors.Join(err, os.Remove(parent))
		}
		return kept, nil
	}
	kept, err := moveInto(filepath.Join(g.StateDir(), "kept", g.ID), "worktree-")
	if errors.Is(err, syscall.EXDEV) {
		return moveInto(filepath.Dir(g.plan.Temp), "nd7-kept-")
	}
	return kept, err
}

// leftWorktrees returns the work trees to keep, each before those inside it.
func (g *Guard) leftWorktrees() (left []leftWorktree) {
	p, err := g.Policy()
	if err != nil {
		p = &g.plan.Policy
	}
	temp := g.plan.Temp
	if g.Backend.Mounts {
		temp = g.privateTemp()
	} else if g.Backend.Kind != backend.LandlockOnly {
		return nil
	}
	// The session may have made the project's repository.
	dirs := append(compile.GitDirs(p), filepath.Join(p.Project, ".git"))
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		for _, w := range git.Worktrees(dir) {
			inside := filepath.Dir(git.Pointer(filepath.Join(w.Dir, "gitdir")))
			rest, inTemp := strings.CutPrefix(inside, g.plan.Temp+"/")
			outside := filepath.Join(temp, rest)
			if inTemp && isReal(w.Dir) && isReal(outside) && git.MovedPointer(inside, outside) == w.Dir {
				left = append(left, leftWorktree{dir: w.Dir, inside: inside, outside: outside})
			}
		}
	}
	slices.SortFunc(left, func(a, b leftWorktree) int { return strings.Compare(a.inside, b.inside) })
	return left
}

// privateTemp returns the host's path of the session's own /tmp.
func (g *Guard) privateTemp() string {
	return g.Real(mounts.BackingDir(g.SessionDir, g.plan.Temp))
}

// markInTemp gives a work tree in the real /tmp an empty .git in the session's own.
// That keeps git from pruning it in processes that new rules do not reach.
func (g *Guard) markInTemp(w git.Worktree) {
	name, inTemp := strings.CutPrefix(w.DotGit(), g.plan.Temp+"/")
	if !inTemp || !g.Backend.Mounts || g.plan.Policy.Access(policy.Floor, w.DotGit()) != policy.Own {
		return
	}
	root, err := os.OpenRoot(g.privateTemp())
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	_ = root.MkdirAll(filepath.Dir(name), 0o700) // If it fails, so does the next call.
	if f, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o400); err == nil {
		_ = f.Close()
	}
}

// isReal reports whether a path exists and has no symlink in it.
func isReal(path string) bool {
	actual, err := filepath.EvalSymlinks(path)
	return err == nil && actual == path
}
