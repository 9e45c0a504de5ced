package compile

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// hideBackups hides the copies that editors have left beside a hidden path.
func (b *builder) hideBackups() {
	hidden := map[string]policy.Source{}
	var dirs []string
	for _, r := range b.Policy.Rules {
		if r.Kind == policy.Hide {
			hidden[r.Path] = r.Source
			dirs = append(dirs, filepath.Dir(r.Path))
		}
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		entries, _ := os.ReadDir(dir) // Most do not exist.
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			for _, original := range backupfile.Originals(e.Name()) {
				source, found := hidden[filepath.Join(dir, original)]
				if found && policy.CheckPath(path) == nil && !b.System.Within(b.Policy.Project, path) {
					b.add(policy.Rule{Kind: policy.Hide, Path: path, Source: source})
				}
			}
		}
	}
}

// HomeDirs returns the home directories, and the XDG directories that variables put elsewhere.
func (m Machine) HomeDirs() []string {
	dirs := m.Homes()
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		if dir := m.Env.Get(name); filepath.IsAbs(dir) {
			dirs = append(dirs, m.Real(dir))
		}
	}
	// These may be symlinks into a directory of dotfiles.
	return append(dirs, m.Real("~/.config"), m.Real("~/.local/share"), m.Real("~/.local/state"), m.Real("~/.cache"))
}

// keepGitDiscovery lets git find a repository of dotfiles above the project. A
// session sees a home directory as a file system of its own, and git stops at those.
func (b *builder) keepGitDiscovery() {
	for dir := filepath.Dir(b.Policy.Project); dir != "/" && b.backend().Mounts; dir = filepath.Dir(dir) {
		holdsHidden := func(r policy.Rule) bool { return r.Kind == policy.Hide && b.System.Within(r.Path, dir) }
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && slices.ContainsFunc(b.Policy.Rules, holdsHidden) {
			b.Result.Env = b.Result.Env.With("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")
		}
	}
}

// ownName resolves all of a path but its last part.
func (m Machine) ownName(name string) string {
	name = m.Abs(name)
	return filepath.Join(m.Real(filepath.Dir(name)), filepath.Base(name))
}

// listed reports whether a hidden path would be an entry of a listing.
func (b *builder) listed(name string) bool {
	dir := filepath.Dir(name)
	inHome := func(home string) bool { return b.System.Within(dir, home) }
	return b.backend().Mounts && b.Policy.Access(policy.Floor, dir) == policy.ReadOnly && slices.ContainsFunc(b.HomeDirs(), inHome)
}
