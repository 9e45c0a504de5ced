package compile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// AgentDir is the session's own directory, which takes the place of the agent's, so that it can leave nothing there that runs later.
type AgentDir struct {
	// Owner is the agent's name, and Path the user's directory.
	Owner, Path string
	agent.Contents
	// Moved is where that is, if it cannot be mounted on Path. Links names its symlinks to the user's entries.
	Moved string
	Links []string
	// Beside has the target of each symlink to make beside Moved.
	Beside map[string]string
	// Divided is true if the session has only its project's share of the data.
	Divided bool
	// Copies and Parts are those of the Contents that the session gets.
	Copies []agent.Copy
	Parts  []Part
	// unshown are the user's entries that nd7 knows nothing of, and that may therefore hold any project's data.
	unshown []string
}

// isolateAgentDir replaces the core rule that makes the agent's directory
// writable by a private directory that shows the user's entries.
func (b *builder) isolateAgentDir(files agent.Files, source policy.Source) {
	dir := &AgentDir{Owner: b.stateOwner().Name, Path: b.Real(files.Dir)}
	implicit := policy.Rule{Kind: policy.Write, Path: dir.Path, Make: true, Source: policy.FromCore}
	if b.Policy.Access(policy.Floor, dir.Path) != policy.Writable {
		return
	}
	if slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Kind == policy.Write && r.Path == dir.Path && r != implicit }) {
		b.Warnings = append(b.Warnings, ui.Notef("the session shares %s with you, so what it saves in %s's state is not held, and can run later", ui.Tilde(dir.Path, b.Home), b.stateOwner().Title))
		return
	}
	// A git that the session runs would take the mounted directory's files for the work tree's.
	root := b.RepositoryRoot(filepath.Dir(dir.Path))
	mounted := b.backend().Mounts && (root == "" || b.Policy.Access(policy.Floor, root) != policy.Writable)
	if !mounted && files.ForLinks != nil {
		files.ForLinks(&files)
	}
	if files.Shared != nil {
		b.Warnings = append(b.Warnings, *files.Shared)
		return
	}
	dir.Divided = b.closesHome() && !b.named(dir.Path)
	project := b.divide(&files, dir.Divided)
	dir.Contents = files.Contents
	b.AgentDir = dir
	if !mounted {
		dir.Moved = filepath.Join(b.ownAgentDir(), "agent", files.Below)
	}
	dir.Copies, dir.Parts = b.usableCopies(*dir), b.usableParts(*dir, project.Store, source)
	shown := b.shownEntries()
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return r == implicit })
	if mounted {
		b.add(policy.Rule{Kind: policy.Private, Path: dir.Path, Make: true, Source: source})
	} else {
		b.moveAgentDir(files, source)
	}
	for _, e := range shown {
		b.showEntry(e.name, e.writable, source)
	}
	if dir.Divided {
		b.hideOtherProjects(files)
	}
	b.closeStateFile(files)
	for _, p := range dir.Parts {
		b.add(p.rules...)
	}
}

// closeStateFile takes back the rules that make a state file outside the directory writable, and sends the agent to the session's copy.
func (b *builder) closeStateFile(files agent.Files) {
	state := b.Real(files.StateFile)
	if files.StateFile == "" || GrantsWrite(&b.Policy, state) {
		return
	}
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool {
		return r.Kind == policy.Write && r.Source == policy.FromCore && (r.Path == files.StateFile || r.Path == state)
	})
	if b.Policy.Access(policy.Floor, state) == policy.Writable {
		b.guard(policy.Rule{Kind: policy.Protect, Path: files.StateFile, Source: policy.FromPreset(b.AgentDir.Owner)})
	}
	if b.AgentDir.Moved == "" {
		b.Result.Env = b.Result.Env.With(b.stateOwner().DirVariable, files.Dir)
	}
}

// GrantsWrite reports whether the user has let a session write a real path, by a grant that names it.
func GrantsWrite(p *policy.Policy, path string) bool {
	return slices.ContainsFunc(p.Rules, func(r policy.Rule) bool {
		_, fromPreset := r.Source.Preset()
		return r.Kind == policy.Write && r.Path == path && r.Source != policy.FromCore && !fromPreset
	})
}

// ownAgentDir returns a directory that goes with the session, and that the sessions of other projects cannot read.
func (b *builder) ownAgentDir() string {
	if b.backend().Profiles {
		return b.Scratch
	}
	dir := filepath.Join(b.agentStores(), OwnPrefix+randomName())
	b.MoreScratch = append(b.MoreScratch, dir)
	return dir
}

// moveAgentDir sends the agent to a directory at another path.
func (b *builder) moveAgentDir(files agent.Files, source policy.Source) {
	dir := b.AgentDir
	top := filepath.Clean(strings.TrimSuffix(dir.Moved, files.Below))
	b.add(openRules(top, source)...)
	dir.Beside = map[string]string{}
	for _, name := range files.Beside {
		dir.Beside[filepath.Join(top, name)] = filepath.Join(filepath.Dir(files.Dir), name)
	}
	for _, name := range dir.Unmoved {
		b.add(policy.Rule{Kind: policy.Write, Path: filepath.Join(dir.Path, name), Prefix: true, Source: source})
	}
	if b.backend().Mounts {
		b.add(policy.Rule{Kind: policy.Protect, Path: dir.Path, Make: true, Source: source})
	}
	// The user's other sessions run some of these, so a grant of a directory above must not open them.
	for _, name := range dir.Transient {
		if path := filepath.Join(dir.Path, name); isDir(path) {
			b.add(policy.Rule{Kind: policy.Protect, Path: path, Source: source})
		}
	}
	// The user's own values come last, and so stay.
	b.Result.Env = files.Moved.WithAll(b.Result.Env).With(b.stateOwner().DirVariable, top)
}

// usableCopies resolves the files to copy. It leaves out each that the user has hidden, or has granted as it is.
func (b *builder) usableCopies(dir AgentDir) (copies []agent.Copy) {
	mounted := dir.Moved == "" // The user's own file can then take the place of a copy.
	for _, c := range dir.Contents.Copies {
		inside := filepath.Join(dir.Path, c.Name)
		granted := mounted && slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Kind == policy.Write && r.Path == inside })
		to := b.resolve(c.Real)
		// An earlier session may have made a symlink, so only one that nd7 protects is followed.
		trusted := !slices.ContainsFunc(to.links, b.planted)
		access := b.Policy.Access(policy.Floor, to.real)
		// Another program sees the user's settings read-only.
		needless := mounted && b.options.Agent == nil && b.options.Program != "" && c.Split == nil && access != policy.Writable
		outside := !b.System.Within(b.Real(filepath.Dir(c.Real)), dir.Path)
		if granted || needless || !trusted || access == policy.Hidden || (outside && access != policy.Writable) {
			continue
		}
		c.Real = to.real
		if b.named(c.Real) {
			c.Split = nil
		}
		copies = append(copies, c)
	}
	return copies
}

// entryNames returns the entries that exist, those that hold data, and those that a rule protects.
func (b *builder) entryNames(dir AgentDir) []string {
	names := slices.Concat(dir.DataDirs, dir.DataFiles, agent.Matches(dir.Path, "*"))
	for _, r := range b.Policy.Rules {
		if r.Kind == policy.Protect && filepath.Dir(r.Path) == dir.Path {
			names = append(names, filepath.Base(r.Path))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// entry is one of the user's entries that the session's directory shows.
type entry struct {
	name     string
	writable bool
}

// shownEntries returns the entries that the session's directory shows as they are, and notes those that it might.
func (b *builder) shownEntries() (shown []entry) {
	dir := b.AgentDir
	for _, name := range b.entryNames(*dir) {
		path := filepath.Join(dir.Path, name)
		access := b.Policy.Access(policy.Floor, path)
		copied := slices.ContainsFunc(dir.Copies, func(c agent.Copy) bool { return c.Name == name })
		divided := slices.ContainsFunc(dir.Parts, func(p Part) bool { return p.Name == name })
		data := slices.Contains(dir.DataDirs, name) || slices.Contains(dir.DataFiles, name)
		info, err := os.Lstat(path)
		symlink := err == nil && info.Mode()&os.ModeSymlink != 0
		switch {
		case copied || divided || access == policy.Hidden || policy.CheckPath(path) != nil:
		case dir.Divided && dir.mixes(name) && !b.named(b.Real(path)):
		case data && access == policy.Writable && !symlink:
			shown = append(shown, entry{name, true})
		case !data && (strings.HasSuffix(name, ".lock") || slices.Contains(dir.Transient, name)):
		case dir.Divided && !data && !matchesAny(dir.Common, name) && !b.hasRule(path):
			dir.unshown = append(dir.unshown, name)
		case matchesAny(dir.Remade, name), dir.InStore[name] != "":
		default:
			shown = append(shown, entry{name, false})
		}
	}
	return shown
}

// mixes reports whether an entry has the data of all projects.
func (d AgentDir) mixes(name string) bool {
	return slices.ContainsFunc(d.Contents.Parts, func(p agent.Part) bool { return p.Name == name }) ||
		slices.ContainsFunc(d.Contents.Copies, func(c agent.Copy) bool { return c.Name == name && c.Split != nil })
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // The agents' patterns are valid.
		return matches
	})
}

// hasRule reports whether a rule protects or grants a path, or something in it.
func (b *builder) hasRule(path string) bool {
	return slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool {
		return (r.Kind == policy.Protect && b.System.Within(r.Path, path)) || (r.Widens() && r.Path == path)
	})
}

// showEntry shows one of the user's entries in the session's directory: by a mount, or else by a link.
func (b *builder) showEntry(name string, writable bool, source policy.Source) {
	dir := b.AgentDir
	r := policy.Rule{Kind: policy.Protect, Path: filepath.Join(dir.Path, name), Source: source}
	if writable {
		r.Kind, r.Make = policy.Write, slices.Contains(dir.DataDirs, name)
	}
	switch {
	case dir.Moved == "" && writable:
		b.add(r)
	case dir.Moved == "":
		b.add(r, policy.Rule{Kind: policy.Read, Path: r.Path, Source: source})
	case slices.ContainsFunc(dir.Unmoved, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
	case r.Make || b.existsOrIsMade(r.Path):
		b.add(r, policy.Rule{Kind: policy.Protect, Path: filepath.Join(dir.Moved, name), Source: source})
		dir.Links = append(dir.Links, name)
	}
	b.reveal(r.Path)
}

func (b *builder) existsOrIsMade(path string) bool {
	return exists(path) || slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Make && r.Path == path })
}
