package compile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// AgentHost returns the machine as an agent sees it.
func (m Machine) AgentHost() agent.Host {
	h := agent.Host{System: m.System, Home: m.Home, Dir: m.Dir, Env: m.Env, Abs: m.Abs, Resolve: m.Real}
	if m.atOrigin {
		h.AtOrigin = m.Workspace
	}
	return h
}

// stateOwner returns the agent whose state the session can write.
func (b *builder) stateOwner() *agent.Spec {
	if b.options.Agent != nil {
		return b.options.Agent.Spec
	}
	return registry.Default()
}

// agentState makes the agent's directories and its state file writable.
func (b *builder) agentState() error {
	title := b.stateOwner().Title
	files := b.stateOwner().Files(b.AgentHost())
	for _, name := range append([]string{files.Dir}, files.MoreDirs...) {
		dir := b.resolve(name)
		if b.HoldsHome(dir.real) {
			return fmt.Errorf("%s would make the whole home directory writable: give %s a directory of its own", name, cmp.Or(b.stateOwner().DirVariable, title))
		}
		b.addImplicit(policy.Rule{Kind: policy.Write, Make: true, Source: policy.FromCore}, dir)
	}
	if files.StateFile == "" {
		return nil
	}
	state := b.resolve(files.StateFile)
	if info, err := os.Stat(state.real); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory, and should be %s's state file", files.StateFile, title)
	}
	// It saves by way of a lock and a temporary file, whose names begin with the file's.
	rule := policy.Rule{Kind: policy.Write, Path: files.StateFile, Prefix: b.backend().Profiles, Source: policy.FromCore}
	if rule.Prefix {
		b.add(rule)
	}
	// A session may have been able to replace the file with a symlink, so a
	// symlink counts only if its target has the name of a state file.
	if !strings.HasSuffix(state.real, strings.TrimPrefix(filepath.Base(files.StateFile), ".")) {
		b.Warnings = append(b.Warnings, ui.Notef("%s links to %s, which stays read-only; if that is %s's state file, add", files.StateFile, state.real, title).
			Hint(shellword.Join("--write", state.real)))
		return nil
	}
	b.addImplicit(rule, state)
	return nil
}

// agentFiles protects an agent's binary and the scripts that its settings run.
func (b *builder) agentFiles(a *agent.Spec, source policy.Source) {
	files := a.Files(b.AgentHost())
	var protected []string
	if files.Scripts != nil {
		protected = files.Scripts()
	}
	if b.runs(a.Name) && b.options.Program != "" {
		protected = append(protected, b.options.Program)
	}
	for _, name := range protected {
		b.guard(policy.Rule{Kind: policy.Protect, Path: name, Source: source})
	}
}

// savedServers returns the servers in the agent's state that it uses in this project.
func (b *builder) savedServers() []agent.Server {
	if b.options.Agent == nil || b.options.Agent.Files.Servers == nil {
		return nil
	}
	project := b.agentProject()
	return slices.DeleteFunc(b.options.Agent.Files.Servers(), func(s agent.Server) bool { return s.Project != "" && !project.Has(s.Project) })
}

// runs reports whether the session's program is the agent with a name.
func (b *builder) runs(name string) bool {
	return b.options.Agent != nil && b.options.Agent.Spec.Name == name
}

// agentSignIn says which grant a sign-in through a cloud provider needs.
func (b *builder) agentSignIn() {
	for _, needed := range b.needs.SignIn {
		path := b.Real(needed.Path)
		name, notProfile := secret.ForAWS(needed.AWSProfile)
		switch {
		case b.Policy.Access(policy.Floor, path) != policy.Hidden, slices.Contains(secret.Names(b.Policy.Rules), name):
		case notProfile == nil:
			warning := ui.Notef("to sign in through %s, %s needs an AWS profile, which its commands can then use too; add", needed.Provider, b.stateOwner().Title)
			b.Warnings = append(b.Warnings, warning.Hint(grant.Grant{Kind: grant.Secret, Value: name}.String()))
		default:
			warning := ui.Notef("to sign in through %s, %s needs a hidden path, which its commands can then read too; add", needed.Provider, b.stateOwner().Title)
			b.Warnings = append(b.Warnings, warning.Hint(shellword.Join("--read", path)))
		}
	}
}

// agentNetwork lets the agent reach its API, wherever the user has put that.
func (b *builder) agentNetwork() {
	info := b.stateOwner()
	running := b.options.Agent != nil
	base := b.Machine.Env.Get(info.BaseURLVariable)
	var hosts []string
	if running {
		base = b.needs.BaseURL
		hosts = slices.Clone(b.needs.Hosts)
	}
	if r, ok := ruleForAddress(base); ok && strings.Contains(base, "://") {
		r.Source = policy.Source(info.BaseURLVariable)
		switch {
		case r.Host == "" && b.Policy.Network != policy.NetworkOff:
			b.add(r)
		case r.Kind == policy.Host && b.Policy.Network != policy.NetworkOff:
			hosts = append(hosts, r.Host)
		case running && b.Policy.Network == policy.NetworkFilter:
			b.openServer(r)
		case running && !b.Policy.Decide(policy.Floor, grant.Action(r)).Allowed:
			b.Warnings = append(b.Warnings, ui.Notef("the session cannot reach %s; to let it, add --connect %s", info.BaseURLVariable, grant.Action(r).Target()))
		}
	}
	// With no program, the policy is being shown, and is shown as for the agent.
	if b.Policy.Network == policy.NetworkFilter && (running || b.options.Program == "") {
		for _, host := range append(hosts, info.APIHosts...) {
			b.add(policy.Rule{Kind: policy.Host, Host: host, Source: policy.FromCore})
		}
	}
}
