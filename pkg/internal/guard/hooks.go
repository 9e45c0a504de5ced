package guard

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// hookDir is a protected directory of git's hooks, and the copy that the session has in its place.
// The copy follows the user's changes, and nothing leaves it without a yes.
type hookDir struct {
	actual, private string
	// users and sessions are the files of the two at the last look.
	users, sessions held.Files
	// shows reports whether the copy is to have one of the user's files.
	shows func(path string) bool
}

// copyHooks fails if the copy would lack a hook, since git inside would then skip that in silence.
func (g *gitCopies) copyHooks(dir string) error {
	// Git's samples take about 2 ms to copy, so only the first directory, which is the project's, has them.
	samples := len(g.hooks) == 0
	h := &hookDir{actual: dir, shows: func(path string) bool { return (samples || !git.IsSampleHook(path)) && g.allows(policy.OpRead, path) }}
	err := mounts.AddDirectoryCopy(g.session.SessionDir, dir, func(private string) error {
		h.private = safefile.Resolve("/", private)
		return h.follow()
	})
	if err == nil {
		g.hooks = append(g.hooks, h)
	}
	return err
}

func (g *gitCopies) allows(op policy.Op, path string) bool {
	p, err := g.session.Policy()
	return err == nil && p.Decide(policy.Command, policy.Action{Op: op, Path: path}).Allowed
}

// follow makes the user's changes in the copy too, except to a file that the session has changed.
func (h *hookDir) follow() (err error) {
	now := h.users.Again(h.actual)
	for _, c := range held.Diff(h.users, now) {
		if path := c.Path; h.shows(path) {
			c.Path = h.private + strings.TrimPrefix(path, h.actual)
			if failure := c.Apply(); failure != nil {
				err = cmp.Or(err, fmt.Errorf("%s: %w", path, failure))
			}
		}
	}
	h.users = now
	return err
}

// changes returns the differences that the session has made.
func (h *hookDir) changes() []held.Change {
	_ = h.follow() // What the copy has not taken is a difference.
	h.sessions = h.sessions.Again(h.private)
	copied := held.Files{}
	for path, content := range h.sessions {
		copied[h.actual+strings.TrimPrefix(path, h.private)] = content
	}
	return slices.DeleteFunc(held.Diff(h.users, copied), func(c held.Change) bool {
		neverCopied := c.After == nil && (c.Before.Unread != "" || !h.shows(c.Path))
		return neverCopied || git.IsSampleHook(c.Path)
	})
}

// paths returns those without whose change the copy has nothing to follow.
func (h *hookDir) paths() []string {
	return append(slices.DeleteFunc(slices.Sorted(maps.Keys(h.users)), git.IsSampleHook), h.actual, h.private)
}

// keepUnread saves the files that are too large to be held.
func (g *gitCopies) keepUnread(h *hookDir) {
	for path, content := range h.sessions {
		if content.Unread != "" {
			g.Print(g.logged("the session has left %s among the hooks in %s", content.Unread, g.name(h.actual)).Hint(g.keep(path)))
		}
	}
}

// awakenedHooks returns the files that a change of core.hooksPath would make hooks, and that `git diff` does not show.
// They are there already, so a yes does nothing to them. They are part of the question in order to be seen.
func (g *gitCopies) awakenedHooks(config held.Change) []held.Change {
	repo := git.At(g.session.Top(g.session.Project))
	if dir := filepath.Dir(config.Path); dir != repo.CommonDir {
		repo = git.Owning(dir)
	}
	dir := g.session.Git().NewHooksDir(repo, config.Before.Data, config.After.Data)
	if dir == "" {
		return nil
	}
	dir = g.session.Real(dir)
	if p, err := g.session.Policy(); err != nil || p.Access(policy.Command, dir) != policy.Writable {
		return nil
	}
	files := held.Read(dir)
	_ = repo.Tracked(func(name string) { delete(files, filepath.Join(repo.Root, name)) }) // Without an index, all are shown.
	return slices.DeleteFunc(held.Diff(nil, files), func(c held.Change) bool {
		return (c.Path != dir && filepath.Dir(c.Path) != dir) || !g.allows(policy.OpWrite, c.Path)
	})
}

// nameMissingHooks tells of the hooks that the session needed, and had no copy to install in.
func (g *gitCopies) nameMissingHooks(p *policy.Policy) {
	for _, tool := range hint.For(g.session.Machine, p).MissingHooks() {
		if tool == hint.LFS || !slices.Contains(g.lackedHooks, tool) {
			g.Print(g.logged("%s", tool.Problem).Hint(tool.Command))
		}
	}
}
