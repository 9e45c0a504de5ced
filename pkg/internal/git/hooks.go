package git

import (
	"cmp"
	"path/filepath"
	"strings"
)

// HooksDir returns the directory in which git looks for hooks.
func (u User) HooksDir(r Repository) string {
	return cmp.Or(u.Config(r).hooksPath(r), r.CommonDir+"/hooks")
}

func (c Config) hooksPath(r Repository) string {
	return c.Path("core.hookspath", cmp.Or(r.Root, r.GitDir))
}

// NewHooksDir returns the directory of hooks that the second of a repository's configs names, unless the first does too, or else "".
func (u User) NewHooksDir(r Repository, before, after []byte) string {
	named := func(config []byte) string {
		f, err := parseConfig(config)
		if err != nil {
			return ""
		}
		return Config{home: u.Home, values: f.values}.hooksPath(r)
	}
	if dir := named(after); dir != named(before) {
		return dir
	}
	return ""
}

// IsSampleHook reports whether a file has the kind of name that git init gives its examples, which git never runs.
func IsSampleHook(path string) bool { return strings.HasSuffix(path, ".sample") }

// Owning returns the repository whose main git directory is dir.
func Owning(dir string) Repository {
	if filepath.Base(dir) == DotGit {
		return Repository{filepath.Dir(dir), dir, dir}
	}
	return Repository{workTree(dir), dir, dir}
}
