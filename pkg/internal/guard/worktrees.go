package guard

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// worktrees remembers the linked work trees, because git can prune them.
type worktrees struct {
	teller
	session *control.Session
	// start is the policy with which the session started.
	start *policy.Policy
	// temp is the temporary directory that is removed with the session, and backing is where nd7 run sees that. Both can be "".
	temp, backing string
	undo          func(dir string) string
	// known has each work tree by its root, and pruned the roots of those that the user has been told of.
	known  map[string]git.Worktree
	pruned map[string]bool
	// warned has the messages that have been shown.
	warned map[string]bool
}

func newWorktrees(t teller, s *control.Session, plan *compile.Result, undo func(string) string) *worktrees {
	ws := &worktrees{teller: t, session: s, warned: map[string]bool{}, start: &plan.Policy, undo: undo, known: map[string]git.Worktree{}, pruned: map[string]bool{}}
	if s.Backend.Mounts {
		ws.temp, ws.backing = plan.Temp, mounts.BackingDir(s.Real(s.SessionDir), plan.Temp)
	} else if plan.TempIsOwn() {
		ws.temp, ws.backing = plan.Temp, plan.Temp
	}
	return ws
}

// look is the task that follows the work trees of the protected repositories. It can also be called with none.
func (ws *worktrees) look(t *loop.Task) {
	follow := func(string, ...string) {}
	if t != nil {
		follow = t.WatchEntries
	}
	p, err := ws.session.Policy()
	if err != nil {
		return
	}
	for _, dir := range compile.GitDirs(p) {
		gitLock(filepath.Join(dir, "config")).Clear()
		if !isReal(dir) || p.Access(policy.Command, dir) != policy.Writable {
			continue
		}
		follow(filepath.Join(dir, "worktrees"))
		linked := git.Worktrees(dir)
		if len(linked) == git.MaxWorktrees && t != nil {
			ws.warnOnce("git: " + dir + " has too many worktrees, and only the first are kept from being pruned")
		}
		for _, w := range linked {
			follow(w.Dir, "gitdir", "HEAD")
			ws.note(w)
		}
	}
	for _, w := range ws.known {
		if w.Verified {
			follow(w.Root, git.DotGit)
			ws.tellIfPruned(w)
		}
	}
	if t != nil && !slices.Equal(compile.LiveGitRules(p, *p), p.Rules) {
		err := ws.session.Amend(func(record *session.Record) {
			record.Policy.Rules = compile.LiveGitRules(&record.Policy, record.Policy)
		})
		if err != nil {
			ws.warnOnce("cannot keep git from pruning a new worktree: " + err.Error())
		}
	}
}

func (ws *worktrees) warnOnce(text string) {
	if !ws.warned[text] {
		ws.warned[text] = true
		ws.Printf("%s", text)
	}
}

// note remembers a work tree. One that has been verified stays as it was then.
func (ws *worktrees) note(w git.Worktree) {
	if before := ws.known[w.Root]; w.Root == "" || w == before || (before.Verified && !w.Verified) {
		return
	}
	ws.known[w.Root] = w
	if name, inTemp := strings.CutPrefix(w.DotGit(), ws.temp+"/"); inTemp && w.Verified && ws.start.Access(policy.Floor, w.DotGit()) == policy.Own {
		ws.markInTemp(name)
	}
}

// markInTemp gives a work tree in the real /tmp an empty .git in the session's own.
// That keeps git from pruning it in processes that new rules do not reach.
func (ws *worktrees) markInTemp(name string) {
	root, err := safefile.OpenRoot(ws.backing)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	_ = root.MkdirAll(filepath.Dir(name), 0o700) // If it fails, so does the next call.
	if f, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o400); err == nil {
		_ = f.Close()
	}
}

// tellIfPruned tells the user if a work tree's directory in its repository has gone.
func (ws *worktrees) tellIfPruned(w git.Worktree) {
	if ws.pruned[w.Root] || git.Pointer(w.DotGit()) != w.Dir || safefile.Exists(w.Dir) || !safefile.Exists(filepath.Dir(filepath.Dir(w.Dir))) {
		return
	}
	ws.pruned[w.Root] = true
	note := ws.logged("the repository has lost the HEAD and index of the worktree %s, so git no longer works there", ws.name(w.Root))
	if command := ws.undo(w.Dir); command != "" {
		ws.Print(note.Hint(command))
	} else {
		ws.Print(note.Hint("no checkpoint has them; make a new worktree with `git worktree add`, and copy the files into it"))
	}
}

// finish moves the work trees out of the session's temporary directory, and points their repositories at them.
func (ws *worktrees) finish() {
	// The session may have made the project's repository.
	for _, w := range git.Worktrees(filepath.Join(ws.start.Project, git.DotGit)) {
		ws.note(w)
	}
	moved := map[string]string{}
	for _, root := range slices.Sorted(maps.Keys(ws.known)) { // Each comes before those inside it.
		rest, inTemp := strings.CutPrefix(root, ws.temp+"/")
		at, dir := filepath.Join(ws.backing, rest), ws.known[root].Dir
		for from, to := range moved {
			if rest, nested := strings.CutPrefix(root, from+"/"); nested {
				at = filepath.Join(to, rest)
			}
		}
		if ws.temp == "" || !inTemp || !isReal(at) || ws.start.Workspace.InCopy(git.MovedPointer(root, at)) != dir {
			continue
		}
		var err error
		if strings.HasPrefix(at, ws.backing+"/") {
			at, err = ws.keepTree(at)
		}
		if err != nil {
			ws.Print(ws.logged("the worktree %s could not be kept: %v", root, err))
			continue
		}
		moved[root] = at
		note := ws.logged("the worktree %s was in the session's own temporary directory, and is kept as %s", root, ws.name(at))
		ws.Print(note.Hint(relink(dir, root, at)...))
	}
}

// keepTree moves a directory to ~/.nd7/kept, or beside the temporary directory if that is on another file system.
func (ws *worktrees) keepTree(tree string) (string, error) {
	kept, err := moveInto(ws.kept, tree)
	if !errors.Is(err, syscall.EXDEV) {
		return safefile.Resolve("/", kept), err
	}
	dir, err := os.MkdirTemp(filepath.Dir(ws.temp), "nd7-kept-")
	if err != nil {
		return "", err
	}
	return moveInto(dir, tree)
}

// relink tells a repository that a work tree has moved, and returns what the user can do with it.
func relink(dir, from, to string) (hints []string) {
	gitdir, dotGit := filepath.Join(dir, "gitdir"), filepath.Join(to, git.DotGit)
	if !isReal(dir) || git.Pointer(gitdir) != filepath.Join(from, git.DotGit) {
		return []string{"git has pruned it, so only its files are left"}
	}
	if errors.Join(safefile.Write(gitdir, []byte(dotGit+"\n"), 0o644), safefile.Write(dotGit, []byte("gitdir: "+dir+"\n"), 0o644)) != nil {
		hints = append(hints, shellword.Join("git", "worktree", "repair", to))
	}
	return append(hints, shellword.Join("git", "worktree", "move", to)+" NEW-PATH")
}
