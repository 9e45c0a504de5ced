package compile

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// otherAgents returns the agents that the session's program is not.
// There is none if the program is no known agent, since it may start any of them.
func (b *builder) otherAgents() []*agent.Spec {
	if b.options.Agent == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(registry.All), func(a *agent.Spec) bool { return b.runs(a.Name) })
}

// ownLogin reports whether a path holds a login of the agent that runs.
// It follows no symlink at the end of the path, since a session could point that at another secret.
func (b *builder) ownLogin(path string) bool {
	return b.options.Agent != nil && slices.Contains(b.ownLogins(), b.ownName(b.Abs(path)))
}

// ownLogins returns where the agent whose state the session can write has its logins.
func (b *builder) ownLogins() []string {
	if b.logins == nil {
		p, _ := preset.Get(b.stateOwner().Name) // A test checks that every agent has a preset.
		for _, pattern := range p.Login {
			b.logins = append(b.logins, b.ownName(b.firstPath(pattern)))
		}
	}
	return b.logins
}

// hideOtherLogins hides the agents' logins, but for that of the one which runs.
// The default agent's stay whenever its state is writable, since any program may be a wrapper that starts it.
func (b *builder) hideOtherLogins(source policy.Source) {
	for _, p := range preset.All() {
		if p.Name != registry.Default().Name || b.stateOwner() != registry.Default() {
			b.narrow(preset.Rules{Hide: p.Login}, source)
		}
	}
}

// guardOtherAgents keeps a wider grant from opening the state of the agents that do not run.
func (b *builder) guardOtherAgents(source policy.Source) {
	for _, a := range b.otherAgents() {
		files := a.Files(b.AgentHost())
		for _, dir := range slices.Concat([]string{files.Dir}, files.Dirs, files.MoreDirs) {
			to := b.resolve(dir)
			d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpWrite, Path: to.real})
			// The user may have granted that very directory, or be working in it.
			wanted := d.Rule.Path == to.real || b.Policy.HoldsProject(to.real)
			if d.Allowed && d.Rule.Kind == policy.Write && !wanted && b.canGuard(to.real) {
				b.guardResolved(policy.Rule{Kind: policy.Protect, Source: source}, to)
			}
		}
		p, _ := preset.Get(a.Name) // A test checks that every agent has a preset.
		for _, rules := range p.For(b.System) {
			b.protectWritable(slices.Concat(rules.Protect, rules.ProtectDir), source)
		}
	}
}

// protectWritable protects those of some patterns' paths that the session could otherwise write.
func (b *builder) protectWritable(patterns []string, source policy.Source) {
	for _, pattern := range patterns {
		for _, name := range b.everyPath(pattern) {
			if to := b.resolve(name); b.canGuard(to.real) && b.Policy.Access(policy.Floor, to.real) == policy.Writable {
				b.guardResolved(policy.Rule{Kind: policy.Protect, Source: source}, to)
			}
		}
	}
}
