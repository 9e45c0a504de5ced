package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/title"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// announce tells the user what the boundary is, and tools such as tmux which agent runs.
func (r *run) announce() {
	if r.program.agent != nil {
		// This line is no valid command, so a tool that restores a pane from it does not start the agent outside nd7.
		title.Set(r.program.agent.Spec.Name, "(nd7)")
	}
	if problem := r.Host.Copy.Problem(); problem != "" {
		r.report.Note(ui.Notef("%s; run `nd7 setup` to install one", problem))
	}
	if !r.Quiet {
		r.report.Print(r.summary())
		if len(r.plan.Withheld) > 0 {
			r.report.Print(r.plan.WithheldNote())
		}
		r.report.Print(r.report.Notes...)
	}
	r.report.Print(r.report.Warnings...)
	unseen := slices.Clone(r.report.Warnings)
	if len(r.plan.Withheld) > 0 && !r.Quiet {
		unseen = append(unseen, r.plan.WithheldNote())
	}
	r.console.unseen.Store(&unseen)
}

// summary describes the boundary in a line for each of its parts.
func (r *run) summary() ui.Note {
	p := &r.plan.Policy
	note := ui.Notef("%s is sandboxed", ui.Session(r.session.PID, r.session.Name))
	line := func(label string, parts ...string) {
		if text := strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", "); text != "" {
			note = note.Hint(fmt.Sprintf("%-9s%s", label, text))
		}
	}
	line("copy", r.workspaceLine())
	line("write", r.targets(func(rule policy.Rule) bool {
		return rule.Kind == policy.Write && !rule.Prefix && rule.Path != r.plan.Temp && p.Access(policy.Floor, rule.Path) == policy.Writable
	}))
	line("readonly", r.targets(func(rule policy.Rule) bool {
		return rule.Kind == policy.Protect && rule.Source == compile.FromAgentSandbox
	}))
	if p.Closed(policy.Floor, r.Host.Home) {
		line("home", "closed, but for the project, your tools and their settings")
	}
	line("hidden", r.targets(func(rule policy.Rule) bool {
		return (rule.Kind == policy.Hide || rule.Kind == policy.Seal) && !compile.HidesLayers(rule) && rule.Source != policy.FromWorkspace && (rule.Pattern != "" || p.Access(policy.Floor, rule.Path) == policy.Hidden)
	}))
	line("keychain", r.keychainLine())
	line("network", r.networkMode()+"; it cannot reach your localhost without a grant")
	line("connect", r.targets(func(rule policy.Rule) bool {
		return rule.Kind == policy.Connect || rule.Feature == policy.Loopback
	}))
	line("secrets", strings.Join(secret.Names(p.Rules), ", "))
	line("listen", r.targets(func(rule policy.Rule) bool { return rule.Kind == policy.Listen }))
	line("limits", DescribeLimits(r.Limits)...)
	if managed, _ := r.Host.ManagedPolicy(); managed != nil { // It has been read for the policy.
		line("policy", "your administrator's "+string(policy.FromManaged)+" limits what can be granted")
	}
	if p.LimitExec {
		line("exec", "only the programs on its allowlist")
	}
	return note
}

// DescribeLimits words each limit that a session has.
func DescribeLimits(l session.Limits) (parts []string) {
	if l.Memory > 0 {
		parts = append(parts, humanize.IBytes(uint64(l.Memory))+" of memory for its commands together")
	}
	if l.Timeout > 0 {
		parts = append(parts, ui.Duration(l.Timeout)+" in all")
	}
	return parts
}

func (r *run) networkMode() string {
	switch r.plan.Policy.Network {
	case policy.NetworkHTTPS:
		return "any host on port 443"
	case policy.NetworkFilter:
		hosts := r.targets(func(rule policy.Rule) bool { return rule.Kind == policy.Host })
		return "on port 443, only " + cmp.Or(hosts, "the hosts that you grant")
	default:
		return "off"
	}
}

// targets lists those of some rules, the project first. It names a preset in place of its rules.
func (r *run) targets(match func(policy.Rule) bool) string {
	const shown = 6
	var names, presets []string
	for _, rule := range r.plan.Policy.Rules {
		name := ui.Tilde(r.plan.Policy.Inside(rule.Target()), r.Host.Home)
		preset, fromPreset := rule.Source.Preset()
		device := rule.Source == policy.FromCore && policy.Linux.Within(rule.Path, mounts.DevDir)
		switch {
		case device || slices.Contains(names, name) || slices.Contains(presets, preset) || !match(rule):
		case fromPreset:
			presets = append(presets, preset)
		case rule.Path == r.plan.Policy.Project:
			names = slices.Insert(names, 0, name)
		default:
			names = append(names, name)
		}
	}
	names = ui.Shorten(names, shown)
	if len(presets) > 0 {
		names = append(names, "presets ("+strings.Join(presets, ", ")+")")
	}
	return strings.Join(names, ", ")
}
