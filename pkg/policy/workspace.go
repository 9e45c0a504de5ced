package policy

import (
	"cmp"
	"fmt"
	"slices"
)

// Workspace says that a session works in a private copy of a project. The policy's paths are those of the copy.
// Its methods take a nil Workspace, and then leave each path as it is.
type Workspace struct {
	Name string `json:"name"`
	// Dir is the copy, and Origin the directory that it was made of.
	Dir    string `json:"dir"`
	Origin string `json:"origin"`
}

// InCopy returns the copy's counterpart of a path in the origin, and any other path as it is.
func (w *Workspace) InCopy(name string) string {
	if w == nil || !Linux.Within(name, w.Origin) {
		return name
	}
	return w.Dir + name[len(w.Origin):]
}

// InOrigin is the reverse of [Workspace.InCopy].
func (w *Workspace) InOrigin(name string) string {
	if w == nil || !Linux.Within(name, w.Dir) {
		return name
	}
	return w.Origin + name[len(w.Dir):]
}

// HoldsProject reports whether a directory is or holds the project, or what the project is a copy of.
func (p *Policy) HoldsProject(dir string) bool {
	return p.System.Within(p.Project, dir) || p.System.Within(p.Workspace.InOrigin(p.Project), dir)
}

// Inside returns the path by which the session knows a file. With mounts it sees its workspace at the origin's path.
func (p *Policy) Inside(name string) string {
	if !p.hasMounts() {
		return name
	}
	return p.Workspace.InOrigin(name)
}

// AsInside returns the policy with each path as [Policy.Inside] has it.
// The rules on the origin itself give way to one that keeps any grant above from reaching the workspace.
func (p *Policy) AsInside() *Policy {
	w := p.Workspace
	if w == nil || !p.hasMounts() {
		return p
	}
	move := func(rules []Rule) []Rule {
		rules = slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return Linux.Within(r.Path, w.Origin) })
		for i := range rules {
			rules[i].Path = w.InOrigin(rules[i].Path)
		}
		return rules
	}
	inside := *p
	inside.Project = w.InOrigin(p.Project)
	inside.Rules = append(move(p.Rules), Rule{Kind: Hide, Path: w.Origin, Source: FromWorkspace})
	inside.Grants = move(p.Grants)
	inside.FloorGrants = move(p.FloorGrants)
	inside.Moves = nil
	for _, m := range p.Moves {
		inside.Moves = append(inside.Moves, Move{From: w.InOrigin(m.From), To: w.InOrigin(m.To)})
	}
	return &inside
}

func (w *Workspace) validate(system System) error {
	if w == nil {
		return nil
	}
	if err := cmp.Or(CheckText(w.Name), CheckPath(w.Dir), CheckPath(w.Origin)); err != nil {
		return err
	}
	if system.Within(w.Dir, w.Origin) || system.Within(w.Origin, w.Dir) {
		return fmt.Errorf("the workspace %s and its origin %s must lie apart", w.Dir, w.Origin)
	}
	return nil
}
