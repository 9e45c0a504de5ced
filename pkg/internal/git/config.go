package git

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/ascii"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// maxIncludeDepth is git's own limit. maxIncludes bounds the work of files that each include several.
const (
	maxIncludeDepth = 10
	maxIncludes     = 200
)

// User is whose git it is. That decides which config files it reads.
type User struct {
	Home string
	Env  environ.Env
}

// Config is what several config files set, with those that they include.
type Config struct {
	home   string
	values settings
	// includes are the files that were included, whether or not they exist.
	includes []string
	// accepts says which files to read. If it is nil, all are read.
	accepts func(file string) bool
	// source, unless it is nil, returns the content of a file in place of the disk.
	source func(file string) ([]byte, error)
	err    error
}

// Config returns what git reads in a repository. The zero Repository gives only
// the system's and the user's own settings. A file that cannot be read sets nothing.
func (u User) Config(r Repository) Config {
	files := u.configFiles(r)
	// A condition on the remotes counts those of later files too, so a first reading collects them.
	var urls []string
	holds := func(condition, file string) bool { return u.holds(condition, file, r, urls) }
	c := load(u.Home, files, holds)
	for k, values := range c.values {
		if k == urlKey(k.name) {
			urls = append(urls, texts(values)...)
		}
	}
	if len(urls) == 0 {
		return c
	}
	return load(u.Home, files, holds)
}

func (u User) configFiles(r Repository) (files []string) {
	if !(value{text: u.Env.Get("GIT_CONFIG_NOSYSTEM")}).isTrue() {
		files = append(files, cmp.Or(u.Env.Get("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if global := u.Env.Get("GIT_CONFIG_GLOBAL"); global != "" {
		files = append(files, global)
	} else {
		files = append(files, u.configDir()+"/config", u.Home+"/.gitconfig")
	}
	if r.CommonDir != "" {
		files = append(files, r.CommonDir+"/config")
		if r.readsWorktreeConfig() {
			files = append(files, filepath.Join(r.GitDir, worktreeConfig))
		}
	}
	return files
}

func (u User) configDir() string {
	return cmp.Or(u.Env.Get("XDG_CONFIG_HOME"), u.Home+"/.config") + "/git"
}

// ExcludeFiles returns the lists of ignored files that lie outside a work tree, the weakest first.
func (u User) ExcludeFiles(r Repository) []string {
	files := []string{cmp.Or(u.Config(r).Path("core.excludesfile", r.Root), u.configDir()+"/ignore")}
	if r.CommonDir != "" {
		files = append(files, r.CommonDir+"/info/exclude")
	}
	return files
}

// Path returns the path that a key names, or "". The key is in lower case, and a relative path is taken to be in dir.
func (c Config) Path(name, dir string) string { return c.expand(c.values.last(name).text, dir) }

func (c Config) expand(path, dir string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(c.home, path[1:])
	}
	return absolute(dir, path)
}

// conditionFunc reports whether the condition of an includeIf in a file holds.
type conditionFunc func(condition, file string) bool

func load(home string, files []string, holds conditionFunc) Config {
	c := Config{home: home, values: settings{}}
	for _, file := range files {
		c.read(file, holds, 0)
	}
	return c
}

func (c *Config) read(path string, holds conditionFunc, depth int) {
	if c.accepts != nil && !c.accepts(path) {
		return
	}
	f, err := readConfigFrom(path, c.source)
	c.err = errors.Join(c.err, err)
	for _, it := range f.items {
		if it.variable != "" {
			c.values[it.key] = append(c.values[it.key], it.value)
		}
		includes := it.variable == "path" && it.text != "" &&
			(it.section == section{kind: "include"} || (it.kind == "includeif" && holds(it.name, path)))
		if !includes {
			continue
		}
		if depth == maxIncludeDepth || len(c.includes) == maxIncludes {
			c.err = cmp.Or(c.err, fmt.Errorf("%s includes too many files", path))
			return
		}
		included := c.expand(it.text, safefile.Resolve("/", filepath.Dir(path)))
		c.includes = append(c.includes, included)
		c.read(included, holds, depth+1)
	}
}

// holds decides the condition of an includeIf. It knows no branch in a repository of the reftable format.
func (u User) holds(condition, file string, r Repository, urls []string) bool {
	if pattern, ok := strings.CutPrefix(condition, "hasconfig:remote.*.url:"); ok {
		return compileGlob(pattern).matchesAny(urls...)
	}
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	kind, anyCase := strings.CutSuffix(kind, "/i")
	path := map[string]string{"gitdir": r.GitDir, "worktree": r.Root}[kind]
	switch {
	case kind == "onbranch" && !anyCase && r.GitDir != "":
		name, ok := strings.CutPrefix(SymbolicRef(readSmall(r.GitDir+"/HEAD")), "refs/heads/")
		return ok && compileGlob(pattern).matchesAny(name)
	case path == "":
		return false
	case strings.HasPrefix(pattern, "~/"):
		pattern = quoteGlob(u.Home) + pattern[1:]
	case strings.HasPrefix(pattern, "./"):
		pattern = quoteGlob(filepath.Dir(safefile.Resolve("/", file))) + pattern[1:]
	case !filepath.IsAbs(pattern):
		pattern = "**/" + cmp.Or(pattern, "**")
	}
	if anyCase {
		return compileGlob(ascii.Lower(pattern)).matchesAny(ascii.Lower(path))
	}
	return compileGlob(pattern).matchesAny(path)
}
