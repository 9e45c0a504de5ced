package guard

import (
	"bytes"
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// gitConfig is a repository's config file, with what has happened to the session's copy of it.
type gitConfig struct {
	path, private string
	filter        git.Filter
	// urls holds the net change of each key, and overruled the keys in which the user's change won.
	urls      map[string]git.URLChange
	overruled map[string]bool
	// reinitialized is true if git init has switched file modes off in the copy.
	reinitialized bool
}

// copyGitConfigs gives the session a private copy of each protected git config. It must run before the sandbox opens.
func (g *Guard) copyGitConfigs() error {
	for _, path := range compile.CopiedGitConfigs(&g.plan.Policy) {
		// A file that cannot be copied stays read-only, which is better than a symlink to nothing.
		_, err := safefile.Read(path, git.MaxConfigSize)
		if err == nil {
			err = g.holdMountPoint(filepath.Join(filepath.Dir(path), mounts.CopyDirName))
		}
		if err != nil {
			g.report.Warn(ui.Notef("git cannot save its config in this session: %v", err))
			continue
		}
		private, err := mounts.PrepareWritableCopy(g.SessionDir, path)
		if err != nil {
			return err
		}
		c := &gitConfig{
			path: path, private: private, filter: git.Filter{Trusted: g.outOfReach},
			urls: map[string]git.URLChange{}, overruled: map[string]bool{},
		}
		g.gitConfigs = append(g.gitConfigs, c)
		g.addCopy(filesync.Spec{
			Real: path, RealLock: filesync.Lock{Path: path + ".lock"},
			Private: private, PrivateLock: filesync.Lock{Path: private + ".lock"},
			Merge: c.merge, Recover: git.Recover, InPlace: true,
		})
	}
	return nil
}

// merge leaves HeldBack empty. A key may be saved or undone later, so only the last state is reported.
func (c *gitConfig) merge(base, private, actual []byte) (filesync.Merged, error) {
	if info, err := os.Lstat(c.private); err == nil && info.Mode() == git.ProbedMode {
		restored := git.RestoreFileMode(base, private)
		c.reinitialized = c.reinitialized || !bytes.Equal(restored, private)
		private = restored
	}
	merged, err := c.filter.Merge(base, private, actual)
	if err != nil {
		return filesync.Merged{}, err
	}
	for _, change := range merged.URLs {
		if earlier, ok := c.urls[change.Key]; ok {
			change.From = earlier.From
		}
		c.urls[change.Key] = change
		if slices.Equal(change.From, change.To) {
			delete(c.urls, change.Key)
		}
	}
	for _, key := range merged.Overruled {
		c.overruled[key] = true
	}
	return filesync.Merged{Real: merged.Real, Private: merged.Private}, nil
}

// outOfReach reports whether the session can neither put a repository at a path nor change the hooks or config of one that is there.
func (g *Guard) outOfReach(path string) bool {
	p, err := g.Policy()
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
			actual := g.Real(name)
			access := p.Access(policy.Command, actual)
			// The links in /proc and /dev lead elsewhere for each process.
			if access == policy.Writable || access == policy.Own || actual == "/proc" || actual == mounts.DevDir {
				return false
			}
		}
	}
	return true
}

// reportGit says what became of the session's changes to git's config, and whether Git LFS lacks its hook.
func (g *Guard) reportGit() {
	for _, c := range g.gitConfigs {
		name := ui.Tilde(c.path, g.Home)
		g.reportURLs(name, c)
		if held := c.heldBack(); len(held) > 0 {
			note := g.heldBackNote(name, listKeys(held))
			g.report.Print(note.Hint("if you want one, set it with `git config`, or run the tool that set it outside nd7"))
		}
		if c.reinitialized {
			note := g.report.Logged("`git init` set core.filemode to false in " + name + " for a moment, so a `git add` just after it may have recorded executable files as ordinary ones")
			g.report.Print(note.Hint("`git diff --summary` shows any such file, and `git add` corrects it"))
		}
		if len(c.overruled) > 0 {
			keys := listKeys(slices.Sorted(maps.Keys(c.overruled)))
			g.report.Print(g.report.Logged("these keys in " + name + " changed both inside and outside the session, and the outside value was kept: " + keys))
		}
	}
	if hint.For(g.Machine, &g.plan.Policy).LFSLacksHook() {
		note := g.report.Logged("Git LFS has no pre-push hook here, so `git push` does not upload its objects")
		g.report.Print(note.Hint("run `git lfs update`, and `git lfs push --all REMOTE` for what has been pushed already"))
	}
}

// heldBack returns the keys in which the copy still differs. A copy that cannot be read has been reported already.
func (c *gitConfig) heldBack() []string {
	actual, err := safefile.Read(c.path, git.MaxConfigSize)
	if err != nil {
		return nil
	}
	private, err := safefile.Read(c.private, git.MaxConfigSize)
	if err != nil {
		return nil
	}
	merged, _ := c.filter.Merge(actual, private, actual)
	return merged.HeldBack
}

func (g *Guard) reportURLs(name string, c *gitConfig) {
	if len(c.urls) == 0 {
		return
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(c.urls)) {
		change := c.urls[key]
		line := key + ": " + showURLs(change.From) + " -> " + showURLs(change.To)
		if change.Remote != "" && change.To == nil {
			if _, err := os.Lstat(filepath.Join(g.plan.Policy.Project, change.Remote)); err == nil {
				line += "; git now takes that name for the directory in the project, and a push to it would run its hooks"
			}
		}
		_ = g.report.Logged("the session changed " + name + ": " + line) // The note below shows it.
		lines = append(lines, line)
	}
	// The list is never cut short, or many changes could hide one.
	note := ui.Notef("the session changed the remotes in %s; look at them before you fetch or push", name)
	for _, line := range lines {
		note = note.Hint(line)
	}
	g.report.Print(note)
}

// showURLs leaves out the credentials that the user may have put in a URL.
func showURLs(urls []string) string {
	var shown []string
	for _, text := range urls {
		switch u, err := url.Parse(text); {
		case !strings.HasPrefix(text, "http"):
		case err != nil:
			text = "a malformed URL"
		default:
			text = (&url.URL{Scheme: u.Scheme, Opaque: u.Opaque, Host: u.Host, Path: u.Path}).String()
		}
		shown = append(shown, text)
	}
	return cmp.Or(strings.Join(shown, " "), "(none)")
}

func listKeys(keys []string) string {
	if len(keys) > maxListed {
		keys = append(keys[:maxListed:maxListed], "and more")
	}
	return strings.Join(keys, ", ")
}
