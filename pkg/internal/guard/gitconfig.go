package guard

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// pause is how long the config files must have been still for that to count as a boundary between commands.
const pause = 200 * time.Millisecond

// These files, in the session's shared directory, keep git init from turning file modes off.
// The first includes the second in each repository that had them on at the last merge.
const includesName, fileModeName = "gitconfig", "gitconfig-filemode"

// gitCopies gives the session a private copy of each protected git config and directory of hooks, and merges it with the user's at the boundaries of commands.
type gitCopies struct {
	teller
	session     *control.Session
	shared      agent.SharedDir
	mountPoints *mountPoints
	// view returns what the session may see of a config.
	view func([]byte) []byte
	// tried has the files that have been copied, or could not be.
	tried   map[string]bool
	configs []*gitConfig
	hooks   []*hookDir
	// filters has one for each config, from when it was first guarded.
	filters map[string]git.Filter
	// lackedHooks are the tools whose hooks were missing at the start.
	lackedHooks []hint.HookTool
	// versions are those of the files and their locks, which have been still since changed.
	versions []safefile.Version
	changed  time.Time
	// includes is the content of includesName.
	includes string
}

// gitConfig is a repository's config file and its copy.
type gitConfig struct {
	*filesync.Copy
	view   func([]byte) []byte
	filter git.Filter
	// remotes notes those that the session adds.
	remotes ledger.Remotes
	// first is the user's file as it was copied, and merged the copy as the last merge left it.
	first, merged []byte
	// pending is what the last merge has held, or nil.
	pending *held.Change
}

// withFileModes has git read includesName after a repository's config. An include in the copy itself would make agents distrust the repository.
func (g *gitCopies) withFileModes(env environ.Env) environ.Env {
	const variable = compile.GitParametersVariable
	return env.With(variable, strings.TrimSpace(git.IncludeParameter(g.shared.Inside+"/"+includesName)+" "+env.Get(variable)))
}

// copyNew copies the files that have no copy yet. One that cannot be copied stays read-only.
func (g *gitCopies) copyNew(p *policy.Policy) (warnings []ui.Note) {
	for _, path := range compile.CopiedGitConfigs(p) {
		if g.tried[path] {
			continue
		}
		g.tried[path] = true
		if err := g.add(path); err != nil {
			warnings = append(warnings, ui.Notef("git cannot save its config in this session: %v", err))
		}
	}
	// Now that the mount points are held, no session that ends removes a config.worktree that this makes.
	makeProtectable(p)
	for _, dir := range compile.CopiedHookDirs(p) {
		if g.tried[dir] {
			continue
		}
		g.tried[dir] = true
		if err := g.copyHooks(dir); err != nil {
			warnings = append(warnings, ui.Notef("git's hooks are read-only in this session: %v", err))
		}
	}
	if g.session.Backend.Kind == backend.Seatbelt { // SaveTrackings needs to know which branches are the user's.
		for _, dir := range compile.GitDirs(p) {
			g.filter(dir + "/config")
		}
	}
	g.keepFileModes()
	return warnings
}

func (g *gitCopies) filter(config string) git.Filter {
	if _, made := g.filters[config]; !made {
		g.filters[config] = g.session.Git().Filter(config, g.outOfReach)
	}
	return g.filters[config]
}

func (g *gitCopies) add(path string) error {
	if err := g.mountPoints.hold(filepath.Join(filepath.Dir(path), mounts.CopyDirName)); err != nil {
		return err
	}
	c := &gitConfig{view: g.view, filter: g.filter(path), remotes: ledger.RemotesIn(g.session.StateDir())}
	err := mounts.AddWritableCopy(g.session.SessionDir, path, func(private string) (err error) {
		c.Copy, err = filesync.Open(filesync.Spec{
			Real: path, RealLock: gitLock(path), Private: private, PrivateLock: gitLock(private), Merge: c.merge, View: g.view, InPlace: true,
		})
		return err
	})
	if err == nil {
		c.first, _ = c.Contents()
		g.configs = append(g.configs, c)
	}
	return err
}

func gitLock(path string) filesync.Lock { return filesync.Lock{Path: path + ".lock", Git: true} }

// configChange is the change from one content of a config to another.
func configChange(path string, before, after []byte) held.Change {
	return held.Change{Path: path, Format: table.Git, Before: &held.Content{Data: before}, After: &held.Content{Data: after}, Lock: gitLock(path), Overwrite: true}
}

func (c *gitConfig) merge(base, private, actual []byte) (filesync.Merged, error) {
	if info, err := os.Lstat(c.Private); err == nil && info.Mode() == git.ProbedMode {
		private = git.RestoreFileMode(base, private)
	}
	// When the user's git replaces the file, a git inside may read that for a moment, and write it over the copy and its held keys.
	if !bytes.Equal(base, actual) && c.pending != nil {
		if restored, err := git.Apply(c.view(base), c.merged, private); err == nil {
			private = restored
		}
	}
	// The copy is merged with what it shows of the user's file, so no secret can reach it.
	shown := c.view(actual)
	merged, err := c.filter.Merge(c.view(base), private, shown)
	if err == nil {
		err = c.remotes.Add(git.AddedRemotes(c.filter.Path, shown, merged.Real))
	}
	if err != nil {
		return filesync.Merged{}, err
	}
	saved, err := git.Carry(shown, merged.Real, actual)
	c.pending, c.merged = nil, merged.Private
	if merged.Accepted != nil {
		accepted, carryErr := git.Carry(shown, merged.Accepted, actual)
		if err = errors.Join(err, carryErr); err == nil {
			change := configChange(c.Real, saved, accepted)
			c.pending = &change
		}
	}
	return filesync.Merged{Real: saved, Private: merged.Private}, err
}

// hold passes on what the last merge has held.
func (g *gitCopies) hold(c *gitConfig) {
	// A copy that is the same as the file again has needed no merge.
	if actual, private := c.Contents(); c.pending == nil || bytes.Equal(private, c.view(actual)) {
		c.pending = nil
		g.held.Hold(c.Real)
		return
	}
	g.held.Hold(c.Real, append(g.awakenedHooks(*c.pending), *c.pending)...)
}

// finish merges for the last time.
func (g *gitCopies) finish() {
	for _, c := range g.configs {
		c.Sync()
		g.save(c.Copy)
		g.hold(c)
		g.nameUnasked(c)
	}
	for _, h := range g.hooks {
		g.held.Hold(h.actual, slices.DeleteFunc(h.changes(), func(c held.Change) bool { return c.After != nil && c.After.Unread != "" })...)
		g.keepUnread(h)
	}
}

// nameUnasked names the keys that the user's file has gained without a question. They are nearly always the user's own. But
// while their git holds config.lock, a session can add to that, and git then renames it to config.
func (g *gitCopies) nameUnasked(c *gitConfig) {
	last, err := safefile.Read(c.Real, git.MaxConfigSize)
	if err != nil || bytes.Equal(last, c.first) {
		return
	}
	known := c.first
	for _, change := range g.held.Applied(c.Real) {
		if with, err := git.Apply(change.Before.Data, change.After.Data, known); err == nil {
			known = with
		}
	}
	if changed, _ := c.filter.Merge(known, last, known); len(changed.HeldBack) > 0 { // Git refuses a file that cannot be read.
		note := g.logged("these keys in %s were changed outside the session: %s", g.name(c.Real), redact.URLs(strings.Join(changed.HeldBack, ", ")))
		g.Print(note.Hint("if you did not change them, look at them before you run git there"))
	}
}

func (g *gitCopies) paths() (paths []string) {
	for _, c := range g.configs {
		paths = append(paths, c.Paths()...)
	}
	for _, h := range g.hooks {
		paths = append(paths, h.paths()...)
	}
	return paths
}

// merge returns how soon it should be called again even if no file changes, or 0.
func (g *gitCopies) merge() (again time.Duration) {
	for _, c := range g.configs {
		again = max(again, c.Sync())
		g.hold(c)
	}
	for _, h := range g.hooks {
		g.held.Hold(h.actual, h.changes()...)
	}
	g.keepFileModes()
	return again
}

// mergeAfterPause is the task that takes each pause after a change for a boundary, since a program such as a shell has no others.
func (g *gitCopies) mergeAfterPause(t *loop.Task) {
	for _, path := range g.paths() {
		t.Watch(path)
	}
	for _, h := range g.hooks {
		t.WatchEntries(h.actual)
		t.WatchEntries(h.private)
	}
	if now := safefile.Versions(g.paths()...); !slices.Equal(now, g.versions) {
		g.versions, g.changed = now, time.Now()
	}
	wait := pause - time.Since(g.changed)
	if wait <= 0 {
		wait = g.merge()
	}
	if wait > 0 {
		t.After(wait)
	}
}

func (g *gitCopies) keepFileModes() {
	includes := ""
	for _, c := range g.configs {
		if _, private := c.Contents(); git.UsesFileModes(g.home, filepath.Dir(c.Real), private) {
			includes += git.IncludeIn(g.session.Inside(filepath.Dir(c.Real)), fileModeName)
		}
	}
	if includes == g.includes {
		return
	}
	_ = safefile.Create(filepath.Join(g.shared.Outside, fileModeName), git.FileModeOn) // It exists after the first time.
	if safefile.Write(filepath.Join(g.shared.Outside, includesName), []byte(includes), 0o600) == nil {
		g.includes = includes
	}
}

// outOfReach reports whether the session can neither put a repository at a path nor change the hooks or config of one that is there.
func (g *gitCopies) outOfReach(path string) bool {
	p, err := g.session.Policy()
	if err != nil {
		return false
	}
	// Git tries each of these suffixes.
	for _, dir := range []string{path, path + "/.git", path + ".git", path + ".git/.git"} {
		names := []string{dir + "/hooks", dir + "/config"}
		for ; dir != "/"; dir = filepath.Dir(dir) {
			names = append(names, dir)
		}
		for _, name := range names {
			actual := g.session.Real(name)
			access := p.Access(policy.Command, actual)
			// The links in /proc and /dev lead elsewhere for each process.
			if access == policy.Writable || access == policy.Own || actual == "/proc" || actual == mounts.DevDir {
				return false
			}
		}
	}
	return true
}
