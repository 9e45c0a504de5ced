package compile

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Part is a directory of the agent's data, of which the session gets some entries.
type Part struct {
	agent.Part
	// Real is where its files are.
	Real string
	// Links has the target of each entry in InPlace that the session reaches by a symlink.
	Links map[string]string
	// rules open those entries.
	rules []policy.Rule
}

// agentStores returns the directory that holds what sessions keep of their agents' data, and that they reach by its own path.
func (b *builder) agentStores() string { return b.Real(b.firstPath("$STATE/nd7")) }

// agentProject returns the project as an agent's data knows it: the whole repository, with all its work trees.
func (b *builder) agentProject() agent.Project {
	p := agent.Project{System: b.System}
	if b.options.Agent != nil {
		p.Runs, p.Args = true, b.options.Agent.Args
	}
	top := b.Policy.Project
	p.Tops = []string{top}
	if dir := b.Real(b.Dir); b.System.Within(dir, top) {
		p.Tops = []string{dir, top}
	}
	if root := b.RepositoryRoot(top); root != "" {
		top = root
		p.Tops = append(p.Tops, root)
	}
	if repo := git.At(top); repo.Verified() {
		if main := filepath.Dir(repo.CommonDir); filepath.Base(repo.CommonDir) == git.DotGit && !b.HoldsHome(main) {
			top = main
			p.Tops = append(p.Tops, main)
		}
		for _, w := range git.Worktrees(repo.CommonDir) {
			if w.Verified && !b.HoldsHome(w.Root) {
				p.Roots = append(p.Roots, w.Root)
			}
		}
	}
	p.Tops = slices.Compact(p.Tops)
	for _, dirs := range [][]string{p.Tops, p.Roots} {
		for i, dir := range dirs {
			dirs[i] = b.Policy.Inside(dir)
		}
	}
	top = b.Policy.Inside(top)
	p.Roots = append(p.Roots, p.Tops...)
	p.Store = filepath.Join(b.agentStores(), fmt.Sprintf("%s-%.40s-%.8x", b.stateOwner().Name, filepath.Base(top), sha256.Sum256([]byte(top))))
	return p
}

// divide moves some of the agent's files to the project's store, and cuts the others down to the project's share if that is wanted.
func (b *builder) divide(files *agent.Files, wanted bool) agent.Project {
	project := b.agentProject()
	if wanted {
		b.hideEntries(b.agentStores())
	}
	if wanted && files.Divide != nil {
		files.Divide(project, files)
	}
	if files.Keep != nil {
		files.Keep(project.Store, files)
		b.add(openRules(project.Store, policy.FromPreset(b.stateOwner().Name))...)
	}
	b.Warnings, b.Notes = append(b.Warnings, files.Warnings...), append(b.Notes, files.Notes...)
	b.Result.Env = b.Result.Env.WithAll(files.Apart)
	for _, dir := range files.MoreDirs {
		b.hideEntries(b.Real(dir))
	}
	return project
}

// named reports whether one of the user's grants names a real path.
func (b *builder) named(path string) bool {
	return slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool {
		return (r.Kind == policy.Write || r.Kind == policy.Read) && r.Path == path && r.Source.IsUsers()
	})
}

// usableParts resolves the parts. It leaves out each that the user has hidden, or has granted whole.
func (b *builder) usableParts(dir AgentDir, store string, source policy.Source) (parts []Part) {
	for _, p := range dir.Contents.Parts {
		path := filepath.Join(dir.Path, p.Name)
		part := Part{Part: p, Real: b.Real(path)}
		d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpWrite, Path: part.Real})
		// A symlink leads nd7 itself there, so it must lead to no place that is guarded or that holds other things.
		guarded := (!d.Allowed && d.Rule.Kind != "") || b.shared(part.Real) || policy.CheckPath(part.Real) != nil
		if guarded || b.named(part.Real) || b.named(b.Real(filepath.Dir(path))) || b.Policy.Access(policy.Floor, path) != policy.Writable {
			continue
		}
		// A session that shared the whole directory may have made the symlink, and must not choose where nd7 writes.
		if part.Real != path && !b.planted(part.Real) && (filepath.Base(part.Real) != filepath.Base(path) || ledger.WrittenIn(b.StateDir()).Holds(path)) {
			b.warnOfLink(path, part.Real)
			continue
		}
		if p.Stored {
			part.Real = filepath.Join(store, p.Name)
		}
		b.placeEntries(&part, dir.Moved == "" && part.Real == path, source)
		parts = append(parts, part)
	}
	return parts
}

// placeEntries opens the entries that the session uses in place, and has a link made to each that is not mounted.
func (b *builder) placeEntries(part *Part, mounted bool, source policy.Source) {
	part.Links = map[string]string{}
	for _, name := range part.InPlace {
		path := filepath.Join(part.Real, name)
		target := b.Real(path)
		if target != path || !mounted {
			part.Links[name] = target
		}
		d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpWrite, Path: target})
		switch {
		case d.Rule.Kind == policy.Hide || policy.CheckPath(target) != nil:
		case d.Rule.Kind == policy.Protect && target == path:
			part.rules = append(part.rules, policy.Rule{Kind: policy.Read, Path: path, Source: fromHome})
		case target == path:
			part.rules = append(part.rules, openRules(path, source)...)
		case !d.Allowed: // A session that shared the whole directory may have made the symlink.
			b.warnOfLink(path, target)
		}
	}
}

func (b *builder) warnOfLink(path, target string) {
	b.Warnings = append(b.Warnings, ui.Notef("%s links to %s, where the session cannot save; if that is yours, add", path, target).Hint(shellword.Join("--write", target)))
}

// openRules make a directory writable, even inside a hidden one.
func openRules(dir string, source policy.Source) []policy.Rule {
	return []policy.Rule{{Kind: policy.Read, Path: dir, Source: source}, {Kind: policy.Write, Path: dir, Make: true, Source: source}}
}

// hideOtherProjects hides the user's own files, of which the session has its share. The closed
// home directory does that for most, but a wider grant opens it, and a file may be elsewhere.
func (b *builder) hideOtherProjects(files agent.Files) {
	dir := b.AgentDir
	var hidden []string
	for _, p := range dir.Parts {
		switch path := filepath.Join(dir.Path, p.Name); {
		case filepath.Dir(path) != dir.Path: // It lies in another part.
		case len(p.InPlace) > 0:
			b.hideEntries(b.Real(path))
		default:
			hidden = append(hidden, path)
		}
	}
	for _, name := range dir.Transient {
		hidden = append(hidden, filepath.Join(dir.Path, name))
	}
	for _, c := range dir.Contents.Copies {
		if c.Split != nil {
			hidden = append(hidden, c.Real)
		}
	}
	for _, name := range hidden {
		b.hideShared(b.Real(name))
	}
	if state := b.Real(files.StateFile); files.StateFile != "" && !b.named(state) {
		b.hideStateFile(files, state)
	}
	for _, spill := range files.Spills {
		b.hideSpill(spill)
	}
	for _, p := range dir.Parts {
		if path := filepath.Join(dir.Path, p.Name); p.Stored && len(agent.Matches(path, "*")) > 0 && b.options.Agent != nil {
			b.Notes = append(b.Notes, ui.Notef("%s serves all your projects, so the session has the project's own; to share yours, add", ui.Tilde(path, b.Home)).Hint(agent.Sharing(b.Real(path))))
		}
	}
}

// hideShared hides a path that holds all projects' data, and takes back what nd7 has granted of it by itself.
func (b *builder) hideShared(path string) {
	b.hideAs(policy.Rule{Kind: policy.Hide, Path: path, Source: fromHome})
}

// hideEntries is hideShared for a directory of which some entries are opened again.
// On a Mac, realpath needs the status of each directory on the way to those, so a pattern hides the entries alone.
func (b *builder) hideEntries(dir string) {
	r := policy.Rule{Kind: policy.Hide, Path: dir, Source: fromHome}
	if b.backend().Profiles {
		r.Pattern = "*"
	}
	b.hideAs(r)
}

func (b *builder) hideAs(hide policy.Rule) {
	path := hide.Path
	if b.named(path) || !b.canGuard(path) || b.shared(path) || b.Policy.Access(policy.Floor, path) == policy.Own {
		return
	}
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Path == path && (r.Kind == policy.Write || r.Kind == policy.Read) })
	b.add(hide)
}

// hideSpill keeps a directory outside the agent's from the session. If the agent has to write there, it takes a mount.
func (b *builder) hideSpill(spill agent.Spill) {
	path := b.Real(spill.Path)
	if b.named(path) {
		return
	}
	own := filepath.Join(path, spill.Own)
	keeps := spill.Own != "" && b.Real(own) == own && b.Policy.Access(policy.Floor, own) == policy.Writable
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Path == path && r.Kind == policy.Write })
	switch writable := b.Policy.Access(policy.Floor, path) == policy.Writable; {
	case writable && b.backend().Mounts:
		b.add(policy.Rule{Kind: policy.Private, Path: path, Make: true, Source: fromHome})
	case !writable && keeps:
		b.hideEntries(path)
	case !writable && (isDir(path) || b.backend().Kind != backend.LandlockOnly):
		b.hideShared(path)
	}
	if keeps {
		b.add(openRules(own, policy.FromPreset(b.stateOwner().Name))...)
	}
}

// hideStateFile hides the backups and temporary copies of the state file.
func (b *builder) hideStateFile(files agent.Files, state string) {
	b.hideShared(state + ".backup")
	if b.backend().Kind != backend.LandlockOnly {
		b.add(policy.Rule{Kind: policy.Hide, Path: filepath.Dir(b.ownName(files.StateFile)), Pattern: filepath.Base(files.StateFile) + "?*", Source: fromHome})
	}
}

// closeAgentDir closes an agent's directory that is divided, and shows the entries that hold something which has been revealed.
func (b *builder) closeAgentDir() {
	dir := b.AgentDir
	if dir == nil || !dir.Divided {
		return
	}
	if !b.Policy.Closed(policy.Floor, dir.Path) && b.Policy.Access(policy.Floor, dir.Path) == policy.ReadOnly {
		b.add(policy.Rule{Kind: policy.Close, Path: dir.Path, Source: fromHome})
	}
	for _, r := range slices.Clone(b.revealed) {
		rest, inside := strings.CutPrefix(r.Path, dir.Path+"/")
		if name, _, _ := strings.Cut(rest, "/"); inside && slices.Contains(dir.unshown, name) {
			dir.unshown = slices.DeleteFunc(dir.unshown, func(other string) bool { return other == name })
			b.showEntry(name, false, fromHome)
		}
	}
	for _, name := range dir.unshown {
		r := policy.Rule{Kind: policy.Protect, Path: filepath.Join(dir.Path, name), Source: fromHome}
		if dir.Listed { // It is closed like the rest of the home directory, so that the user can be asked for it.
			b.add(policy.Rule{Kind: policy.Close, Path: r.Path, Source: fromHome})
		} else if b.Policy.Closed(policy.Floor, r.Path) {
			r.Kind = policy.Hide
		}
		if dir.Moved != "" { // No mount covers it, so a rule keeps a later grant of a directory above from opening it.
			b.add(r)
		}
	}
}
