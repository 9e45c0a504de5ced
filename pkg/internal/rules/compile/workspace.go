package compile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Enter returns the machine for a new session in a workspace. Its directories and variables name the copy in place of the origin.
func (m Machine) Enter(w *policy.Workspace, reduced bool) Machine {
	m.Workspace = w
	m.atOrigin = (&policy.Policy{System: m.System, Reduced: reduced, Workspace: w}).Inside(w.Dir) == w.Origin
	m.Dir, m.Home = w.InCopy(m.Dir), w.InCopy(m.Home)
	m.Env = m.Env.With("PWD", m.Dir).MapPaths(m.inCopy)
	return m
}

// Inside returns the real path by which the session that is being started knows a file.
func (m Machine) Inside(name string) string { return m.AgentHost().Inside(name) }

// inCopy replaces the shortest beginning of a path that leads into the workspace. It leaves the symlinks after that as they are.
func (m Machine) inCopy(name string) string {
	for end, c := range name + "/" {
		if c != '/' || end == 0 {
			continue
		}
		if actual := m.Real(name[:end]); m.System.Within(actual, m.Workspace.Dir) {
			return actual + name[end:]
		}
	}
	return name
}

// sealOrigin keeps the project itself from a session that has a copy of it.
func (b *builder) sealOrigin() error {
	w := b.Workspace
	if w == nil {
		return nil
	}
	for _, own := range []string{b.StateDir(), b.Self, b.Exit} {
		if b.System.Within(b.Real(own), w.Dir) {
			return fmt.Errorf("%s is nd7's own and lies in %s, which a session in a workspace cannot see: move it out of the project", own, w.Origin)
		}
	}
	b.add(policy.Rule{Kind: policy.Seal, Path: w.Origin, Source: policy.FromWorkspace})
	return nil
}

// hideWorkspaces hides all workspaces but the session's own.
func (b *builder) hideWorkspaces() {
	w := b.Workspace
	hide := policy.Rule{Kind: policy.Hide, Path: b.workspacesName(), Make: true, Source: policy.FromWorkspace}
	if w == nil {
		if (!b.backend().Profiles || len(b.Policy.Presets) > 0) && b.canGuard(b.WorkspacesDir()) { // The core rules of a Mac stay as they are.
			b.guard(hide)
		}
		return
	}
	if b.backend().Profiles { // realpath needs the status of each directory on the way to the session's own.
		hide.Pattern, hide.Make = "*", false
		siblings := hide
		siblings.Path = filepath.Dir(w.Dir)
		b.add(siblings, policy.Rule{Kind: policy.Read, Path: siblings.Path, Source: policy.FromWorkspace})
	}
	b.guard(hide)
	b.add(policy.Rule{Kind: policy.Read, Path: w.Dir, Source: policy.FromWorkspace})
}

// hideAsInOrigin makes the rules that hide a part of the origin from above hold in the workspace, which has a copy of each hidden file.
func (b *builder) hideAsInOrigin() error {
	w := b.Workspace
	if w == nil {
		return nil
	}
	for _, r := range b.Policy.Patterns(policy.Floor).In(w.Origin).Rules {
		b.addPattern(r, resolved{real: w.Dir})
	}
	above := b.Policy
	above.Rules = slices.DeleteFunc(slices.Clone(above.Rules), func(r policy.Rule) bool { return r.Source == policy.FromWorkspace })
	if d := above.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: w.Origin, Directory: true}); !d.Allowed && b.Policy.Project != w.Dir {
		return ui.Notef("a workspace shows all of %s, but %s; to work in all of it, add", w.Origin, d.Reason).Hint(shellword.Join("--project", w.Origin))
	}
	return nil
}

// keepGitIdentity has a session that sees its workspace at another path commit as the user does in the origin.
func (b *builder) keepGitIdentity() {
	if w := b.Workspace; w != nil && !b.atOrigin {
		if identity := b.Git().IdentityAt(git.At(w.Dir), git.At(w.Origin)); len(identity) > 0 {
			b.Result.Env = b.Result.Env.With(GitParametersVariable, strings.TrimSpace(strings.Join(identity, " ")+" "+b.Result.Env.Get(GitParametersVariable)))
		}
	}
}
