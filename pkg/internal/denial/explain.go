// Package denial turns an error or a kernel report into the reason for it and
// the narrowest grant that would lift it. It words the requests for the prompt, and cannot grant.
package denial

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/git/jj"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Remedy is what lifts a denial. With no Grants there is nothing that does.
type Remedy struct {
	Grants []grant.Grant
	// Create makes a missing directory first, and Touch a missing file.
	Create, Touch bool
	// Warning is what the grant exposes, or why there is none.
	Warning string
}

// RemedyOf returns the remedy that adds a rule, which may be the zero Rule.
func RemedyOf(r policy.Rule) Remedy {
	if r.Kind == "" {
		return Remedy{}
	}
	return Remedy{Grants: grant.FromRules(r)}
}

// Command returns the line to run, or "". A session of 0 is left out.
func (r Remedy) Command(session int) string {
	flags := grant.Flags(r.Grants...)
	switch {
	case len(flags) == 0:
		return ""
	case r.Create:
		return grant.AllowCommand(session, append([]string{"--create"}, flags...)...)
	case r.Touch:
		return shellword.Join("touch", r.Grants[0].Value) + " && " + grant.AllowCommand(session, flags...)
	default:
		return grant.AllowCommand(session, flags...)
	}
}

// Attempt is an action, with what is known of its target.
type Attempt struct {
	policy.Action
	// Directory is true if a missing path was to be a directory.
	Directory bool
	// firstOfMany is true if a program stopped at this path, and may go on to write others near it.
	firstOfMany bool
}

// Explainer answers for one policy.
type Explainer struct {
	compile.Machine
	Policy *policy.Policy
}

// Decide is the policy's decision, for the file that the user sees at a path.
// Where the session has its own /tmp or /dev in that place, it cannot reach that file.
func (e Explainer) Decide(profile policy.Profile, a policy.Action) policy.Decision {
	d := e.Policy.Decide(profile, a)
	if d.Rule.Kind != policy.Private || d.Rule.Path == a.Path || d.Rule.Source != policy.FromCore {
		return d
	}
	info, err := os.Lstat(a.Path)
	switch {
	case err != nil:
	case d.Rule.Path != mounts.DevDir:
		d.Allowed = false
	case info.Mode()&os.ModeDevice != 0:
		d.Allowed = slices.Contains(mounts.Devices, strings.TrimPrefix(a.Path, mounts.DevDir+"/"))
	}
	return d
}

// Hidden reports whether the session cannot see a path.
func (e Explainer) Hidden(path string) bool {
	return path != "" && e.Policy.Access(policy.Command, path) == policy.Hidden
}

// Suggest is Remedy for a refusal that the session has brought about. For a
// hidden path it names at most a preset, and does not look whether the path exists.
func (e Explainer) Suggest(a Attempt) Remedy {
	if e.Harmless(a.Action) {
		return Remedy{}
	}
	opens := a.Op == policy.OpRead || a.Op == policy.OpConnect
	if p, ok := e.PresetFor(e.Policy, a.Path); ok && opens && !e.has(p.Name) {
		return Remedy{Grants: grant.Of(grant.Preset, p.Name), Warning: "it exposes " + p.Gives}
	}
	if e.Hidden(a.Path) {
		return Remedy{}
	}
	if a.Op == policy.OpListen && a.Port == 0 {
		return Remedy{Grants: grant.Of(grant.Preset, "loopback"), Warning: "it opens every loopback port; --listen PORT opens one"}
	}
	a.firstOfMany = true
	r := e.Remedy(a)
	if a.Port == SSHPort && len(r.Grants) > 0 {
		keys := e.Suggest(e.SSH())
		r.Grants = append(keys.Grants, r.Grants...)
		r.Warning = keys.Warning
	}
	return r
}

// SSHPort is the port whose grant is of no use without the preset git-ssh.
const SSHPort = 22

// SSH is what ssh cannot do without.
func (e Explainer) SSH() Attempt {
	return Attempt{Action: policy.Action{Op: policy.OpRead, Path: filepath.Join(e.Seen(e.Policy, "~/.ssh"), "known_hosts")}}
}

func (e Explainer) has(preset string) bool {
	return slices.Contains(e.Policy.Presets, preset) ||
		slices.ContainsFunc(e.Policy.Grants, func(g policy.Rule) bool { return g.Source == policy.FromPreset(preset) })
}

// Remedy returns the narrowest grant that lets a command do what it is refused.
func (e Explainer) Remedy(a Attempt) Remedy {
	if d := e.Policy.Decide(policy.Command, a.Action); d.Rule.Kind == policy.Seal || d.Rule.Kind == policy.Freeze {
		return Remedy{}
	}
	if e.isWorktreeConfig(a.Action) {
		return Remedy{Warning: "git changes this file to turn sparse checkout on or off; run that command outside nd7"}
	}
	var why string
	for _, g := range e.candidates(a) {
		r, err := e.try(g, a.Action)
		if err == nil {
			return r
		}
		why = cmp.Or(why, err.Error())
	}
	return Remedy{Warning: why}
}

// candidate is a grant that may help.
type candidate struct {
	policy.Rule
	create, touch bool
}

func pathCandidate(kind policy.Kind, path string) candidate {
	return candidate{Rule: policy.Rule{Kind: kind, Path: path}}
}

// candidates returns the narrowest first.
func (e Explainer) candidates(a Attempt) []candidate {
	limit := e.Policy.Decide(policy.Command, a.Action).Rule
	switch {
	case limit.Kind == policy.Protect && limit.Source == compile.FromAgentSandbox:
		return []candidate{pathCandidate(policy.Write, limit.Path)}
	case a.Op == policy.OpRemove:
		return []candidate{pathCandidate(policy.Write, filepath.Dir(a.Path)), pathCandidate(policy.Write, a.Path)}
	case a.Op == policy.OpWrite:
		return append(e.toWriteTree(a), e.toWrite(a)...)
	case a.Op == policy.OpConnect && a.Path == "":
		return []candidate{{Rule: hostname.RuleFor(e.Policy.Network, a.Host, a.Port)}}
	case a.Op == policy.OpExec && !e.Policy.LimitExec:
		return []candidate{pathCandidate(policy.Read, a.Path)}
	case a.Op == policy.OpExec:
		return []candidate{pathCandidate(policy.Exec, e.ToRun(a.Path).Value)}
	default:
		return []candidate{{Rule: policy.Rule{Kind: policy.Kind(grant.ForOp(a.Op)), Path: a.Path, Port: a.Port}}}
	}
}

// ToRun returns what an allowlist needs for a program. A binary that the
// session can write is usually built anew, so that is its directory.
func (e Explainer) ToRun(program string) auditlog.Grant {
	entry := auditlog.Grant{Grant: grant.Grant{Kind: grant.Exec, Value: program}}
	d := e.Policy.Decide(policy.Command, policy.Action{Op: policy.OpWrite, Path: program})
	entry.Writable = d.Allowed
	switch {
	case !d.Allowed, d.Rule.Prefix, d.Rule.Kind == policy.Write && compile.IsScript(program):
	case d.Rule.Path == e.Policy.Project:
		entry.Value = filepath.Dir(program)
	default:
		entry.Value = d.Rule.Path
	}
	return entry
}

// nearest returns the nearest path at or above name that exists, and the one just below that.
func nearest(name string) (existing, missing string) {
	for existing = name; existing != "/"; existing, missing = filepath.Dir(existing), existing {
		if _, err := os.Lstat(existing); err == nil {
			break
		}
	}
	return existing, missing
}

func (e Explainer) toWrite(a Attempt) []candidate {
	existing, missing := nearest(a.Path)
	if missing == "" {
		return []candidate{pathCandidate(policy.Write, a.Path)}
	}
	made := pathCandidate(policy.Write, a.Path)
	made.create = a.Directory || missing != a.Path
	if made.create && !a.Directory {
		made.Path = filepath.Dir(a.Path)
	}
	made.touch = !made.create
	if made.create || e.tooWide(existing) {
		return []candidate{made}
	}
	return []candidate{pathCandidate(policy.Write, existing), made}
}

// tooWide reports whether a directory serves so many programs that one new file does not justify its grant.
func (e Explainer) tooWide(dir string) bool {
	common := []string{"~/.config", "~/.local", "~/.local/share", "~/.local/state", "~/.local/bin", "~/Library", "~/Library/Application Support", "~/Library/LaunchAgents"}
	return e.HoldsHome(dir) || e.onPath(dir) || slices.Contains(common, ui.Tilde(dir, e.Home))
}

func (e Explainer) onPath(dir string) bool {
	return slices.ContainsFunc(filepath.SplitList(e.Env.Get("PATH")), func(entry string) bool { return filepath.IsAbs(entry) && e.Real(entry) == dir })
}

const runsLaterWarning = "what is written there may run later, outside the sandbox"

// runsLater reports whether a path is where the user's other programs find their commands or settings.
func (e Explainer) runsLater(path string) bool {
	name := ui.Tilde(path, e.Home)
	settings := strings.HasPrefix(name, "~/.") || strings.HasPrefix(name, "~/Library/")
	// Linux cannot keep a session from creating a config in a Jujutsu workspace.
	return jj.IsWorkspace(path) || e.onPath(path) || e.onPath(filepath.Dir(path)) || (settings && !strings.Contains(strings.ToLower(name), "cache"))
}

// AccountCanWrite reports whether the user could write a path outside any session.
func AccountCanWrite(path string) bool {
	existing, _ := nearest(path)
	return unix.Access(existing, unix.W_OK) == nil
}

// try makes sure that nd7 allow would take a grant, and that it would help.
func (e Explainer) try(g candidate, a policy.Action) (Remedy, error) {
	rules := []policy.Rule{g.Rule}
	if g.Kind != policy.Read && e.Hidden(g.Path) {
		rules = append(rules, policy.Rule{Kind: policy.Read, Path: g.Path})
	}
	if access := e.Policy.Access(policy.Command, a.Path); g.Kind == policy.Exec && access != policy.Hidden && access != policy.Own {
		rules = append(rules, e.unlistedHelpers(a.Path)...)
	}
	r := Remedy{Grants: grant.FromRules(rules...), Create: g.create, Touch: g.touch}
	layer := compile.Layer{Source: policy.FromAllow, Grants: r.Grants}
	granted, _, err := compile.Grant(e.Machine, *e.Policy, layer)
	_, missing := errors.AsType[compile.MissingError](err)
	if err != nil && !missing {
		return r, err
	}
	with := *e.Policy
	with.Grants = slices.Concat(with.Grants, rules)
	before := e.Policy.Decide(policy.Command, a)
	switch d := with.Decide(policy.Command, a); {
	case !d.Allowed:
		return r, fmt.Errorf("even with a grant, %s", d.Reason)
	case g.Kind == policy.Write && !AccountCanWrite(g.Path):
		return r, errors.New("the account cannot write there outside the sandbox either")
	case missing && !g.create && !g.touch:
		r.Warning = "it has to exist before it can be granted"
	case compile.Restores(e.Policy, g.Path):
		r.Warning = "the agent's own sandbox would keep it read-only"
	case before.Rule.Kind == policy.Protect:
		r.Warning = "what is written there can run later, outside the sandbox"
	case before.Rule.Kind == policy.Hide:
		r.Warning = "the agent can then read it, and send it on"
	case g.Kind == policy.Write && e.runsLater(g.Path):
		r.Warning = runsLaterWarning
	case granted != nil && len(granted.Warnings) > 0:
		r.Warning = granted.Warnings[0].Text
	}
	return r, nil
}

// unlistedHelpers returns the grants that a program's interpreters still entry.
func (e Explainer) unlistedHelpers(program string) (rules []policy.Rule) {
	for _, helper := range e.Helpers(program) {
		helper = e.Seen(e.Policy, helper)
		if !e.Hidden(helper) && !e.Policy.Decide(policy.Command, policy.Action{Op: policy.OpExec, Path: helper}).Allowed {
			rules = append(rules, policy.Rule{Kind: policy.Exec, Path: helper})
		}
	}
	return rules
}
