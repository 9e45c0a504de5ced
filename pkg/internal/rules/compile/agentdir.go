package compile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// AgentDir is the agent's directory, and how the session is kept from leaving things there that run later.
type AgentDir struct {
	Path string
	agent.Contents
	// Private is true if the session has a directory of its own. Otherwise changes have to be watched.
	Private bool
	// Moved is where that is, if it cannot be mounted on Path. Links names its symlinks to the user's entries.
	Moved string
	Links []string
}

// Known reports whether an entry is one whose change needs no report.
func (d AgentDir) Known(name string) bool {
	copied := slices.ContainsFunc(d.Copies, func(c agent.Copy) bool { return c.Name == name })
	return copied || strings.HasSuffix(name, ".lock") || slices.Contains(slices.Concat(d.DataDirs, d.DataFiles, d.Transient), name)
}

// isolateAgentDir replaces the core rule that makes the agent's directory
// writable by a private directory that shows the user's entries.
func (b *builder) isolateAgentDir(files agent.Files, source policy.Source) {
	if files.Contents.IsZero() {
		return
	}
	dir := AgentDir{Path: b.Real(files.Dir), Contents: files.Contents}
	b.AgentDir = &dir
	implicit := policy.Rule{Kind: policy.Write, Path: dir.Path, Make: true, Source: policy.FromCore}
	named := slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Kind == policy.Write && r.Path == dir.Path && r != implicit })
	if b.backend().Kind == backend.LandlockOnly || named || b.Policy.Access(policy.Floor, dir.Path) != policy.Writable {
		return
	}
	dir.Private = true
	dir.Copies = b.usableCopies(dir)
	var rules []policy.Rule
	for _, name := range b.entryNames(dir) {
		rules = append(rules, b.entryRules(dir, name, source)...)
	}
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return r == implicit })
	if b.backend().Mounts {
		b.add(policy.Rule{Kind: policy.Private, Path: dir.Path, Make: true, Source: source})
		b.add(rules...)
	} else {
		b.moveAgentDir(files, rules, source)
	}
}

// moveAgentDir sends the agent to a directory in the session's scratch directory, with a link to each entry that some rules show.
func (b *builder) moveAgentDir(files agent.Files, shown []policy.Rule, source policy.Source) {
	dir := b.AgentDir
	dir.Moved = filepath.Join(b.Scratch, "agent")
	dir.Unlinked = nil // One that is not writable data is linked like any other entry.
	b.add(policy.Rule{Kind: policy.Write, Path: dir.Moved, Make: true, Source: source})
	for _, r := range shown {
		name := filepath.Base(r.Path)
		moved := policy.Rule{Kind: policy.Protect, Path: filepath.Join(dir.Moved, name), Source: source}
		unmoved := slices.ContainsFunc(dir.Unmoved, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		switch {
		case r.Kind == policy.Read, unmoved:
		case r.Kind == policy.Write && slices.Contains(files.Contents.Unlinked, name):
			moved.Kind, moved.Make = policy.Write, true
			b.add(moved)
			dir.Unlinked = append(dir.Unlinked, name)
		case r.Make || b.existsOrIsMade(r.Path):
			b.add(r, moved)
			dir.Links = append(dir.Links, name)
		}
	}
	for _, name := range dir.Unmoved {
		b.add(policy.Rule{Kind: policy.Write, Path: filepath.Join(dir.Path, name), Prefix: true, Source: source})
	}
	// The user's other sessions run some of these, so a grant of a directory above must not open them.
	for _, name := range dir.Transient {
		if path := filepath.Join(dir.Path, name); isDir(path) {
			b.add(policy.Rule{Kind: policy.Protect, Path: path, Source: source})
		}
	}
	// The user's own values come last, and so stay.
	b.Result.Env = files.Moved.WithAll(b.Result.Env).With(b.stateOwner().DirVariable, dir.Moved)
}

func (b *builder) existsOrIsMade(path string) bool {
	_, err := os.Lstat(path)
	return err == nil || slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Make && r.Path == path })
}

// usableCopies resolves the files to copy. It leaves out each that the user has hidden, or has granted as it is.
func (b *builder) usableCopies(dir AgentDir) (copies []agent.Copy) {
	mounted := b.backend().Mounts // The user's own file can then take the place of a copy.
	if mounted && b.options.Agent == nil && b.options.Program != "" {
		return nil
	}
	for _, c := range dir.Copies {
		inside := filepath.Join(dir.Path, c.Name)
		granted := mounted && slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Kind == policy.Write && r.Path == inside })
		to := b.resolve(c.Real)
		// An earlier session may have made a symlink, so only one that nd7 protects is followed.
		trusted := !slices.ContainsFunc(to.links, func(link string) bool {
			return b.System.Within(link, dir.Path) && b.Policy.Access(policy.Floor, link) == policy.Writable
		})
		access := b.Policy.Access(policy.Floor, to.real)
		outside := !b.System.Within(b.Real(filepath.Dir(c.Real)), dir.Path)
		if granted || !trusted || access == policy.Hidden || (outside && access != policy.Writable) {
			continue
		}
		c.Real = to.real
		copies = append(copies, c)
	}
	return copies
}

// entryNames returns the entries that exist, those that hold data, and those that a rule protects.
func (b *builder) entryNames(dir AgentDir) []string {
	names := slices.Concat(dir.DataDirs, dir.DataFiles)
	entries, _ := os.ReadDir(dir.Path) // It may not exist yet.
	for _, e := range entries {
		names = append(names, e.Name())
	}
	for _, r := range b.Policy.Rules {
		if r.Kind == policy.Protect && filepath.Dir(r.Path) == dir.Path {
			names = append(names, filepath.Base(r.Path))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// entryRules returns the rules that show one of the user's entries in the private directory, if any does.
func (b *builder) entryRules(dir AgentDir, name string, source policy.Source) []policy.Rule {
	path := filepath.Join(dir.Path, name)
	access := b.Policy.Access(policy.Floor, path)
	copied := slices.ContainsFunc(dir.Copies, func(c agent.Copy) bool { return c.Name == name })
	data := slices.Contains(dir.DataDirs, name) || slices.Contains(dir.DataFiles, name)
	info, err := os.Lstat(path)
	symlink := err == nil && info.Mode()&os.ModeSymlink != 0
	switch {
	case copied || access == policy.Hidden || policy.CheckPath(path) != nil:
		return nil
	case data && access == policy.Writable && !symlink:
		return []policy.Rule{{Kind: policy.Write, Path: path, Make: slices.Contains(dir.DataDirs, name), Source: source}}
	case !data && dir.Known(name):
		return nil
	}
	return []policy.Rule{{Kind: policy.Protect, Path: path, Source: source}, {Kind: policy.Read, Path: path, Source: source}}
}
