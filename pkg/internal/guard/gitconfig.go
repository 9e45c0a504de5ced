package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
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

// gitConfigs gives the session a private copy of each protected git config, and merges it with the user's at the boundaries of commands.
type gitConfigs struct {
	teller
	session     *control.Session
	shared      agent.SharedDir
	mountPoints *mountPoints
	// view returns what the session may see of a config.
	view func([]byte) []byte
	// tried has the files that have been copied, or could not be.
	tried  map[string]bool
	copies []*gitConfig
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
	// first is the user's file as it was copied, and overruled has the keys in which the user's change won.
	first     []byte
	overruled []string
}

// withFileModes has git read includesName after a repository's config. An include in the copy itself would make agents distrust the repository.
func (g *gitConfigs) withFileModes(env environ.Env) environ.Env {
	const variable = compile.GitParametersVariable
	return env.With(variable, strings.TrimSpace(git.IncludeParameter(g.shared.Inside+"/"+includesName)+" "+env.Get(variable)))
}

// copyNew copies the files that have no copy yet. One that cannot be copied stays read-only.
func (g *gitConfigs) copyNew(p *policy.Policy) (warnings []ui.Note) {
	for _, path := range compile.CopiedGitConfigs(p) {
		if g.tried[path] {
			continue
		}
		g.tried[path] = true
		if err := g.add(path); err != nil {
			warnings = append(warnings, ui.Notef("git cannot save its config in this session: %v", err))
		}
	}
	g.keepFileModes()
	return warnings
}

func (g *gitConfigs) add(path string) error {
	if err := g.mountPoints.hold(filepath.Join(filepath.Dir(path), mounts.CopyDirName)); err != nil {
		return err
	}
	c := &gitConfig{view: g.view, filter: git.Filter{Trusted: g.outOfReach}}
	err := mounts.AddWritableCopy(g.session.SessionDir, path, func(private string) (err error) {
		c.Copy, err = filesync.Open(filesync.Spec{
			Real: path, RealLock: gitLock(path), Private: private, PrivateLock: gitLock(private), Merge: c.merge, View: g.view, InPlace: true,
		})
		return err
	})
	if err == nil {
		c.first, _ = c.Contents()
		g.copies = append(g.copies, c)
	}
	return err
}

func gitLock(path string) filesync.Lock { return filesync.Lock{Path: path + ".lock", Git: true} }

// merge leaves HeldBack empty. A key may be saved or undone later, so only the last state is reported.
func (c *gitConfig) merge(base, private, actual []byte) (filesync.Merged, error) {
	if info, err := os.Lstat(c.Private); err == nil && info.Mode() == git.ProbedMode {
		private = git.RestoreFileMode(base, private)
	}
	// The copy is merged with what it shows of the user's file, so no secret can reach it.
	shown := c.view(actual)
	merged, err := c.filter.Merge(c.view(base), private, shown)
	if err == nil {
		merged.Real, err = git.Carry(shown, merged.Real, actual)
	}
	c.overruled = slices.Compact(slices.Sorted(slices.Values(append(c.overruled, merged.Overruled...))))
	return filesync.Merged{Real: merged.Real, Private: merged.Private}, err
}

func (g *gitConfigs) paths() (paths []string) {
	for _, c := range g.copies {
		paths = append(paths, c.Paths()...)
	}
	return paths
}

// merge returns how soon it should be called again even if no file changes, or 0.
func (g *gitConfigs) merge() (again time.Duration) {
	for _, c := range g.copies {
		again = max(again, c.Sync())
	}
	g.keepFileModes()
	return again
}

// mergeAfterPause is the task that takes each pause after a change for a boundary, since a program such as a shell has no others.
func (g *gitConfigs) mergeAfterPause(t *loop.Task) {
	for _, path := range g.paths() {
		t.Watch(path)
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

func (g *gitConfigs) keepFileModes() {
	includes := ""
	for _, c := range g.copies {
		if _, private := c.Contents(); git.UsesFileModes(g.home, filepath.Dir(c.Real), private) {
			includes += git.IncludeIn(filepath.Dir(c.Real), fileModeName)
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
func (g *gitConfigs) outOfReach(path string) bool {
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
