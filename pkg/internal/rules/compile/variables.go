package compile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// directory returns what one of the names that presets.yaml defines stands for, as
// a choice. ok is false for a variable of the environment.
func (b *builder) directory(name string) (choices []string, ok bool) {
	xdg := func(variable, fallback string) ([]string, bool) {
		return append(b.variable(variable), fallback), true
	}
	switch name {
	case "CONFIG":
		return xdg("XDG_CONFIG_HOME", "~/.config")
	case "DATA":
		return xdg("XDG_DATA_HOME", "~/.local/share")
	case "STATE":
		return xdg("XDG_STATE_HOME", "~/.local/state")
	case "CACHE", "XDG_CACHE":
		if name == "CACHE" && b.System == policy.Darwin {
			return []string{"~/Library/Caches"}, true
		}
		return xdg("XDG_CACHE_HOME", "~/.cache")
	case "PROJECT":
		return []string{b.Policy.Project}, true
	case "PARENTS":
		for dir := filepath.Dir(b.Policy.Inside(b.Policy.Project)); b.inHome(dir) && !b.HoldsHome(dir); dir = filepath.Dir(dir) {
			if b.RepositoryRoot(dir) == "" {
				choices = append(choices, dir)
			}
		}
		return choices, true
	case "PREFIXES":
		return b.installPrefixes(), true
	case "CONDAS":
		return b.choices("$CONDA_PREFIX|$MAMBA_ROOT_PREFIX|~/miniconda3|~/miniforge3|~/anaconda3|~/micromamba"), true
	case "VIRTUALENVS":
		return b.virtualenvs(), true
	case "DARWIN_CACHE":
		if b.userFolder == "" {
			b.userFolder, _ = b.findUserFolder() // The path is then relative, and counts for nothing.
		}
		return []string{filepath.Join(b.userFolder, "C")}, true
	}
	if a := registry.Named(strings.ToLower(name)); a != nil {
		return a.Files(b.AgentHost()).Dirs, true
	}
	return nil, false
}

// variable returns the paths in a variable: it may be a list, or a unix:// address.
func (b *builder) variable(name string) []string {
	value := b.Machine.Env.Get(name)
	if value == "" && slices.Contains([]string{"GOCACHE", "GOMODCACHE", "GOPATH"}, name) { // `go env -w` keeps these in a file
		file := "$CONFIG/go/env"
		if b.System == policy.Darwin {
			file = "~/Library/Application Support/go/env"
		}
		settings, _ := safefile.Read(b.firstPath(file), 1<<20)
		value = environ.Env(strings.Split(string(settings), "\n")).Get(name)
	}
	return filepath.SplitList(strings.TrimPrefix(value, "unix://"))
}

var reference = lazy.Regexp(`\$\w+`)

// choices returns the paths that a pattern may mean, the preferred one first.
func (b *builder) choices(pattern string) []string {
	return slices.DeleteFunc(b.expansions(pattern), isRelative)
}

func isRelative(name string) bool { return !filepath.IsAbs(name) && !strings.HasPrefix(name, "~/") }

// relativePaths returns what a pattern means by way of variables with relative
// values, for a program that runs in the working directory.
func (b *builder) relativePaths(pattern string) (paths []string) {
	for _, name := range b.expansions(pattern) {
		if isRelative(name) {
			paths = append(paths, b.Abs(name))
		}
	}
	return paths
}

// expansions returns each choice of a pattern with its variables replaced.
func (b *builder) expansions(pattern string) (paths []string) {
	var expand func(done, rest string)
	expand = func(done, rest string) {
		at := reference().FindStringIndex(rest)
		if at == nil {
			paths = append(paths, done+rest)
			return
		}
		name := rest[at[0]+1 : at[1]]
		values, ok := b.directory(name)
		if !ok {
			values = b.variable(name)
		}
		for _, value := range values {
			if value != "" { // a value is never read as a pattern
				expand(done+rest[:at[0]]+value, rest[at[1]:])
			}
		}
	}
	for choice := range strings.SplitSeq(pattern, "|") {
		expand("", choice)
	}
	return paths
}

// everyPath returns all that a pattern may mean, under both home directories.
func (b *builder) everyPath(pattern string) (paths []string) {
	for _, choice := range b.choices(pattern) {
		for _, home := range b.Homes() {
			name := choice
			if rest, inHome := strings.CutPrefix(choice, "~"); inHome {
				name = home + rest
			}
			if !slices.Contains(paths, name) {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// firstPath returns what a pattern means, or "".
func (b *builder) firstPath(pattern string) string {
	if choices := b.choices(pattern); len(choices) > 0 {
		return b.Abs(choices[0])
	}
	return ""
}

// existingPaths returns the files that a pattern means. Only its last part may have a *.
func (b *builder) existingPaths(pattern string) []string {
	names := []string{b.firstPath(pattern)}
	if strings.Contains(pattern, "*") {
		names = matching(names[0])
	}
	return slices.DeleteFunc(names, func(name string) bool {
		_, err := os.Stat(name)
		return err != nil
	})
}

var variableUse = lazy.Regexp(`\$(?:(\w+)|\{(\w+)(?::?-((?:[^{}]|\{\w+\})*))?\})`)

// expand replaces $NAME, ${NAME} and ${NAME:-DEFAULT}, as a shell, npm and the agents do. One that has no value stays.
func (b *builder) expand(text string) string {
	return variableUse().ReplaceAllStringFunc(text, func(use string) string {
		m := variableUse().FindStringSubmatch(use)
		name := m[1] + m[2]
		return cmp.Or(b.needs.Env.Get(name), b.Machine.Env.Get(name), b.expand(m[3]), use)
	})
}
