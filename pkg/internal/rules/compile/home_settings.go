package compile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/rules/mention"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
)

// follower finds what settings include, link to or run.
type follower struct {
	*builder
	// show is what the user's own settings need.
	show []string
	// wanted is what any settings name. The user is told of each that stays closed.
	wanted []wantedPath
	// hookFiles are the files that the user's own hooks and sign-in helpers name.
	hookFiles []string
	seen      map[string]bool
}

// wantedPath is a path with the file that names it.
type wantedPath struct{ path, by string }

// origin is the file that names something. What it names is shown only if no session can have written it.
type origin struct {
	file    string
	trusted bool
}

// followSettings returns what the settings of the agent and of git need.
func (b *builder) followSettings() *follower {
	f := &follower{builder: b, seen: map[string]bool{}}
	f.agent()
	if b.options.Agent == nil { // Another program may never start the agent.
		f.wanted = nil
	}
	f.git()
	return f
}

func (f *follower) need(by origin, paths ...string) {
	for _, path := range paths {
		if by.trusted {
			f.show = append(f.show, path)
		}
		f.want(by, path)
	}
}

func (f *follower) want(by origin, path string) {
	// A directory above the project, and the agent's own, are there in part, and hold too much to suggest.
	if actual := f.Real(path); !f.Policy.HoldsProject(actual) && (f.AgentDir == nil || actual != f.AgentDir.Path) {
		f.wanted = append(f.wanted, wantedPath{path, by.file})
	}
}

// first reports whether something is being followed for the first time.
func (f *follower) first(what string, by origin) bool {
	if by.trusted {
		what = "+" + what
	}
	seen := f.seen[what]
	f.seen[what] = true
	return !seen
}

// agent follows the agent's settings, its command line, and the files that it looks for in and above the project.
func (f *follower) agent() {
	p, _ := preset.Get(f.stateOwner().Name) // A test checks that every agent has a preset.
	for _, rules := range p.For(f.System) {
		for _, name := range f.present(rules.Follow) {
			f.contents(origin{name, true}, name)
		}
		for _, pattern := range rules.Follow { // A variable may hold the settings themselves.
			f.inline(origin{pattern, true}, f.Machine.Env.Get(strings.TrimPrefix(pattern, "$")))
		}
	}
	for _, file := range table.All() {
		for _, name := range projectPaths(file, f.Policy.Project) {
			if file.Owner == p.Name && exists(name) {
				f.contents(origin{name, false}, name)
			}
		}
	}
	for _, s := range f.savedServers() {
		f.mentions(origin{s.From, f.own(s.From)}, mention.InServer(s.Definition))
	}
	if f.options.Agent != nil {
		f.arguments(f.options.Agent)
	}
	lookedFor := f.parentFiles()
	for dir := f.Dir; dir != "/"; dir = filepath.Dir(dir) {
		for _, name := range entriesOf(dir, lookedFor) {
			// What may have come with a clone, or from a session, is shown and not followed.
			trusted := f.RepositoryRoot(dir) == "" && f.untouched(name)
			f.need(origin{name, trusted || f.Real(name) == name}, name)
			f.contents(origin{name, trusted}, name)
		}
	}
}

// parentFiles returns the names that the session's tools and its agent look for in each directory above the project.
func (f *follower) parentFiles() (names []string) {
	for _, p := range preset.All() {
		if p.Finds != preset.Agent || p.Name == f.stateOwner().Name {
			names = append(names, p.Parents...)
		}
	}
	return names
}

// arguments follows the files and the settings that the user has typed on the agent's command line.
func (f *follower) arguments(i *agent.Invocation) {
	typed := origin{"the command line", true}
	for _, arg := range i.Args {
		for _, value := range arg.Values {
			f.inline(typed, value)
			if arg.Name != "" && value != "" && exists(f.Abs(value)) {
				f.file(typed, f.Abs(value))
			}
		}
	}
}

// inline follows a value that is itself JSON.
func (f *follower) inline(by origin, value string) {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		f.mentions(by, mention.In(".json", []byte(value)))
	}
}

// file follows a file or a directory that is included. That may be a stranger's plugin, whose links and hooks show nothing.
func (f *follower) file(by origin, name string) {
	f.need(by, name)
	f.settings(by, name, filepath.Ext(name))
	for _, inPlugin := range entriesOf(name, []string{"hooks/hooks.json", ".mcp.json"}) {
		f.settings(origin{inPlugin, false}, inPlugin, ".json")
	}
}

// contents follows what is in a file or a directory of settings.
func (f *follower) contents(by origin, name string) {
	f.links(by, name)
	f.settings(by, name, filepath.Ext(name))
}

// links follows the symlinks and the instructions in a directory, as far down as agents and git keep their files.
func (f *follower) links(by origin, dir string) {
	const maxDepth, maxEntries = 3, 5000
	visited := 0
	var walk func(by origin, dir string, depth int)
	walk = func(by origin, dir string, depth int) {
		// A skill that is a repository of its own may be a stranger's.
		by.trusted = by.trusted && (depth == 0 || !exists(filepath.Join(dir, git.DotGit)))
		if depth == maxDepth || visited > maxEntries || f.shared(dir) || !f.first("links "+dir, by) {
			return
		}
		entries, _ := os.ReadDir(dir) // A link may lead to a file.
		visited += len(entries)
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			if filepath.Ext(path) == mention.Markdown && (e.Name() == "SKILL.md" || !strings.Contains(path, "/skills/")) {
				f.settings(by, path, mention.Markdown)
			}
			switch {
			case e.Type() == fs.ModeSymlink:
				f.need(by, path)
				walk(by, f.Real(path), depth+1)
			case e.IsDir() && e.Name() != git.DotGit && e.Name() != "node_modules":
				walk(by, path, depth+1)
			}
		}
	}
	if isDir(dir) {
		by.trusted = by.trusted && f.own(dir)
		walk(by, f.Real(dir), 0)
	}
}

// settings follows what a file of settings or of instructions mentions.
func (f *follower) settings(by origin, name, format string) {
	if !mention.Reads(format) || !f.first("settings "+name, by) {
		return
	}
	by = origin{name, by.trusted && f.own(name)}
	text, _ := agent.ReadSettings(name) // The agent itself reports a file that it cannot read.
	f.mentions(by, mention.In(format, text))
	if format == mention.Markdown {
		f.inAgentDir(by, string(text))
	}
}

func (f *follower) mentions(by origin, found []mention.Mention) {
	for _, m := range found {
		if m.Kind != mention.Include && m.Kind != mention.Import {
			f.command(by, m)
			continue
		}
		name := f.expand(strings.TrimPrefix(m.Text, "file://"))
		names := []string{name}
		if isRelative(name) { // An agent may start from the link or from the file.
			names = []string{filepath.Dir(by.file) + "/" + name, filepath.Dir(f.Real(by.file)) + "/" + name}
		}
		for _, name := range names {
			f.include(by, m.Kind, f.Abs(name))
		}
	}
}

// include follows a path that is included. In prose, @word may be no import at all, so only a plain file counts there.
func (f *follower) include(by origin, kind mention.Kind, name string) {
	switch {
	case kind == mention.Include:
		for _, path := range slices.DeleteFunc(matching(name), func(path string) bool { return !exists(path) }) {
			f.file(by, path)
		}
	case isRegular(f.Real(name)) && !SecretName(filepath.Base(name)):
		f.need(by, name)
		f.settings(by, name, mention.Markdown)
	}
}

// git follows the user's config, and warns of what the repository's own names.
func (f *follower) git() {
	own := f.Git().References(git.Repository{}, f.own)
	f.gitReferences(origin{"your git config", true}, own)

	repo := git.At(f.RepositoryRoot(f.Policy.Project))
	if !repo.Verified() {
		repo = git.Repository{}
	}
	all := f.Git().References(repo, func(string) bool { return true })
	if repo.CommonDir != "" {
		all.HookDirs = append(all.HookDirs, filepath.Join(repo.CommonDir, "hooks"))
	}
	all.Files = append(all.Files, all.Includes...)
	f.gitReferences(origin{"git's config", false}, all)
}

func (f *follower) gitReferences(by origin, refs git.References) {
	for _, name := range refs.Files {
		f.need(by, name)
		f.links(by, name)
	}
	for _, dir := range refs.HookDirs {
		f.need(by, dir)
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if !strings.Contains(e.Name(), ".") { // A sample, or a script that a hook names.
				f.program(by, filepath.Join(dir, e.Name()))
			}
		}
	}
	for _, command := range refs.Commands {
		f.command(by, mention.Mention{Kind: mention.Server, Text: command})
	}
	// An alias fails in front of whoever calls it, so it brings no warning.
	warned := len(f.wanted)
	for _, command := range refs.Aliases {
		f.command(by, mention.Mention{Kind: mention.Server, Text: command})
	}
	f.wanted = f.wanted[:warned]
}
