package codex

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// dir returns the directory that Codex works in.
func (i invocation) dir() string {
	return i.Resolve(cmp.Or(i.Args.Last("-C", "--cd"), i.Dir))
}

// trustLevel returns what the user has decided about the project, or "".
func (i invocation) trustLevel() (level string) {
	for _, dir := range git.Tops(i.dir()) {
		level = cmp.Or(level, i.config.Projects[i.Inside(dir)].Trust)
	}
	return level
}

// mayAskForTrust reports whether the user can come to trust the project during the session.
func (i invocation) mayAskForTrust() bool { return i.interactive() && i.trustLevel() == "" }

// projectConfigs returns those that Codex may read, from the top of the work tree down.
func (i invocation) projectConfigs() (files []string) {
	if i.trustLevel() != "trusted" && !i.Args.Has("--trust") && !i.mayAskForTrust() {
		return nil
	}
	keys := git.Tops(i.dir())
	top := keys[min(1, len(keys)-1)]
	for dir := i.dir(); ; dir = filepath.Dir(dir) {
		files = slices.Insert(files, 0, filepath.Join(dir, ".codex", "config.toml"))
		if dir == top {
			return files
		}
	}
}
