package compile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Layer is what one source asks for, as the user wrote it.
type Layer struct {
	Source                     policy.Source
	Write, Read, Hide, Connect []string
	Listen, Host               []string
	// Exec is nil if the layer has no allowlist.
	Exec []string
	// Network is empty if the layer has no say.
	Network              policy.Network
	Preset, Without, Env []string
}

// Options is what a session is asked to be.
type Options struct {
	// Project is empty for the working directory.
	Project string
	// Layers add up.
	Layers []Layer
	// Record has each program that runs logged.
	Record bool
	// Reduced does without namespaces.
	Reduced bool
	// Program is the path of what the session starts, if that is known yet.
	Program string
	// Claude is Claude Code's settings, if that is the program.
	Claude *claude.Sources
}

// Result is a policy and what goes with it.
type Result struct {
	Policy policy.Policy
	// Env is the session's environment.
	Env Env
	// Temp is the temporary directory, as the session sees it.
	Temp string
	// Watched are files that run later and must stay writable. ClaudeState are
	// files of which only the MCP servers are watched.
	Watched, ClaudeState []string
	// Urgent are protected files that git acts on, and editors run git all the time.
	Urgent []string
	// Warnings are shown even with --quiet. Notes are not.
	Warnings, Notes []ui.Note
}

// builder collects rules.
type builder struct {
	Machine
	Result
	// linked are the grants that were reached through a symlink.
	linked []linkedGrant
	// running is a program that counts as installed, though it may not be on PATH.
	running string
	// keep are the variables that are not withheld.
	keep []string
}

// Build returns the policy for a new session.
func Build(m Machine, o Options) (*Result, error) {
	b := &builder{Machine: m, Result: Result{
		Policy: policy.Policy{System: m.System, Exit: m.Exit, Network: policy.NetworkHTTPS, Record: o.Record, Reduced: o.Reduced},
		Env:    m.Env,
	}}
	for _, layer := range o.Layers {
		b.Policy.Network = cmp.Or(layer.Network, b.Policy.Network)
	}
	if err := b.core(); err != nil {
		return nil, err
	}
	if err := b.project(o.Project); err != nil {
		return nil, err
	}
	for _, layer := range o.Layers {
		if err := b.layer(layer); err != nil && layer.Source == policy.FromConfig {
			return nil, fmt.Errorf("%s: %w", filepath.Join(b.StateDir(), ConfigName), err)
		} else if err != nil {
			return nil, err
		}
	}
	b.show(b.Home, b.AccountHome, b.Dir, b.Self, b.Exit, b.Shell(), o.Program)
	if err := b.presets(o); err != nil {
		return nil, err
	}
	if o.Claude != nil {
		b.signInFiles(*o.Claude)
	}
	b.claudeNetwork(o)
	b.allowlist(o)
	if err := cmp.Or(b.checkLinks(), b.Policy.Validate(), b.checkReach(), b.checkNetwork(b.Policy.Rules)); err != nil {
		return nil, err
	}
	for _, r := range b.Policy.Rules {
		if err := b.checkRevealed(r); err != nil {
			b.Warnings = append(b.Warnings, ui.AsNote(err))
		}
	}
	return &b.Result, nil
}

// Try returns what Build would say of some layers, whatever the project.
func Try(m Machine, layers []Layer) ([]ui.Note, error) {
	b := &builder{Machine: m, Result: Result{Policy: policy.Policy{System: m.System}}}
	err := b.core()
	for _, layer := range layers {
		err = cmp.Or(err, b.layer(layer))
	}
	err = cmp.Or(err, b.checkLinks())
	return b.Warnings, err
}

func (b *builder) add(rules ...policy.Rule) {
	for _, r := range rules {
		if !slices.Contains(b.Policy.Rules, r) {
			b.Policy.Rules = append(b.Policy.Rules, r)
		}
	}
}

// guard adds a narrowing rule for where a path leads, and keeps each link on
// the way from being pointed elsewhere.
func (b *builder) guard(r policy.Rule) { b.guardResolved(r, b.resolve(r.Path)) }

func (b *builder) guardResolved(r policy.Rule, to resolved) {
	onLinks := policy.Protect
	if r.Kind == policy.Seal || r.Kind == policy.Freeze {
		onLinks = policy.Freeze
	}
	for _, link := range to.links {
		b.add(policy.Rule{Kind: onLinks, Path: link, Source: r.Source})
	}
	r.Path = to.real
	b.add(r)
}

// show makes what the session cannot start without visible, read-only, where it
// lies in the real /tmp.
func (b *builder) show(paths ...string) {
	for _, name := range paths {
		if name == "" {
			continue
		}
		actual := b.Real(name)
		if d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: actual}); d.Rule.Kind == policy.Private && d.Rule.Path == linuxTemp && actual != linuxTemp {
			b.add(policy.Rule{Kind: policy.Read, Path: actual, Source: policy.FromCore})
		}
	}
}

// checkReach refuses a session that could not work.
func (b *builder) checkReach() error {
	for _, needed := range []string{b.Policy.Project, b.Dir, b.Self, b.Exit} {
		if d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: needed}); !d.Allowed {
			refusal := ui.Notef("the session needs %s, but %s", needed, d.Reason)
			if d.Rule.Kind == policy.Hide {
				refusal.Text += "; to open that much of it, add"
				return refusal.Hint(shellword.Join("--read", needed))
			}
			return refusal
		}
	}
	return nil
}

// checkRevealed objects to a grant to write what stays hidden, which does nothing.
func (b *builder) checkRevealed(r policy.Rule) error {
	if r.Kind == policy.Write && r.Source != policy.FromCore && b.Policy.Access(policy.Command, r.Path) == policy.Hidden {
		return fmt.Errorf("%s stays hidden: --write alone does not open it, it takes --read too", r.Path)
	}
	return nil
}

// Grant returns a running session's policy with live grants added, and the
// rules that the layer stands for. A rule that is already there is not added again.
func Grant(m Machine, p policy.Policy, layer Layer) (*Result, []policy.Rule, error) {
	// The earlier grants join the body for the checks, and the new ones collect after them.
	b := &builder{Machine: m, Result: Result{Policy: p}}
	b.Policy.Rules, b.Policy.Grants = p.InForce(policy.Command), nil
	asked, err := b.rules(layer)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range layer.Preset {
		rules, err := b.livePreset(name)
		if err != nil {
			return nil, nil, err
		}
		asked = append(asked, rules...)
	}
	for _, r := range asked {
		if r.Kind == policy.Write && r.Path == linuxTemp && p.PrivateNetwork() {
			return nil, nil, errors.New("the session has its own /tmp, and granting yours would hide it: name a directory inside")
		}
		if r.Kind == policy.Exec && !p.LimitExec {
			return nil, nil, errNoAllowlist
		}
	}
	b.add(asked...)
	b.checkScripts(asked)
	if err := cmp.Or(b.checkLinks(), b.checkNetwork(asked)); err != nil {
		return nil, nil, err
	}
	for _, r := range asked {
		if err := b.checkRevealed(r); err != nil {
			return nil, nil, err
		}
	}
	b.Policy = p
	b.Policy.Grants = slices.Clone(p.Grants)
	for _, r := range asked {
		if !slices.Contains(b.Policy.Grants, r) {
			b.Policy.Grants = append(b.Policy.Grants, r)
		}
	}
	return &b.Result, asked, b.Policy.Validate()
}

// Revoke returns a policy less the live grants that the layer names, and those grants.
func Revoke(m Machine, p policy.Policy, layer Layer) (policy.Policy, []policy.Rule, error) {
	var revoked []policy.Rule
	asks := layer.asks()
	for _, name := range layer.Preset {
		asks = append(asks, ask{presetFlag, name})
	}
	for _, ask := range asks {
		names := m.matcher(ask)
		found := false
		for _, g := range p.Grants {
			if names(g) {
				revoked, found = append(revoked, g), true
			}
		}
		if !found && slices.ContainsFunc(p.Rules, names) {
			return p, nil, fmt.Errorf("%s was granted at the start, and stays until the session ends", ask)
		} else if !found {
			return p, nil, fmt.Errorf("the session has no live grant %s; `nd7 status` lists those it has", ask)
		}
	}
	p.Grants = slices.DeleteFunc(slices.Clone(p.Grants), func(g policy.Rule) bool { return slices.Contains(revoked, g) })
	return p, revoked, nil
}
