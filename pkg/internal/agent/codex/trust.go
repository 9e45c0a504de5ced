package codex

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// trustSettings opens a new project as untrusted.
// Otherwise the terminal interface asks, and does not go on, since it cannot save the answer in the protected config.
func (i *invocation) trustSettings(l *agent.Launch) []string {
	if !i.interactive() || i.trustLevel() != "" {
		return nil
	}
	l.Warnings = append(l.Warnings, ui.Notef("Codex opens this project as untrusted, without its .codex settings; to trust it, run codex here once outside nd7"))
	return []string{"projects={" + tomlString(i.dir()) + `={trust_level="untrusted"}}`}
}

// dir returns the directory that Codex works in.
func (i *invocation) dir() string {
	dirs := append([]string{i.host.Dir}, i.args.Values("-C", "--cd")...)
	return i.host.Resolve(dirs[len(dirs)-1])
}

// trustLevel returns what the user has decided about the project, or "".
func (i *invocation) trustLevel() (level string) {
	for _, dir := range git.Tops(i.dir()) {
		level = cmp.Or(level, i.config.Projects[dir].Trust)
	}
	return level
}

// projectConfigs returns those that Codex reads, from the top of the work tree down.
func (i *invocation) projectConfigs() (files []string) {
	if i.trustLevel() != "trusted" && !i.args.Has("--trust") {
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
