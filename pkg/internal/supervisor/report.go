package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// summary is the lines that say, at the start, what the boundary is.
func (r *run) summary() []ui.Note {
	p := &r.record.Policy
	writable := r.name(func(rule policy.Rule) bool {
		return rule.Kind == policy.Write && !rule.Prefix && rule.Path != r.Temp && p.Access(policy.Floor, rule.Path) == policy.Writable
	})
	hidden := r.name(func(rule policy.Rule) bool {
		return (rule.Kind == policy.Hide || rule.Kind == policy.Seal) && p.Access(policy.Floor, rule.Path) == policy.Hidden
	})
	network := map[policy.Network]string{
		policy.NetworkHTTPS:  "any host on port 443",
		policy.NetworkFilter: "on port 443, only " + cmp.Or(r.name(func(rule policy.Rule) bool { return rule.Kind == policy.Host }), "the hosts that you grant"),
		policy.NetworkOff:    "off",
	}[p.Network]
	if targets := r.name(func(rule policy.Rule) bool {
		return rule.Kind == policy.Connect && rule.Source != fromProxy && rule.Source != fromDesk
	}); targets != "" {
		network += "; it can connect to " + targets
	}
	if ports := r.name(func(rule policy.Rule) bool { return rule.Kind == policy.Listen }); ports != "" {
		network += "; you can reach it on " + ports
	}
	if p.PrivateNetwork() {
		network += "; its loopback is its own"
	}
	limit := ""
	if p.LimitExec {
		limit = "; it can run only what is on its exec allowlist"
	}
	return []ui.Note{
		ui.Notef("session %d can write %s, and a temporary directory%s", r.record.PID, writable, limit),
		ui.Notef("hidden: %s", hidden),
		ui.Notef("network: %s", network),
	}
}

// name lists the targets of some rules, the project first, and counts those that would not fit a line.
func (r *run) name(match func(policy.Rule) bool) string {
	const shown = 6
	var names, presets []string
	for _, rule := range r.record.Policy.Rules {
		name := ui.Tilde(rule.Target(), r.Machine.Home)
		preset, fromPreset := rule.Source.Preset()
		switch {
		case !match(rule) || (rule.Source == policy.FromCore && policy.Linux.Within(rule.Path, "/dev")) || slices.Contains(names, name) || slices.Contains(presets, preset):
		case fromPreset:
			presets = append(presets, preset)
		case rule.Path == r.record.Policy.Project:
			names = slices.Insert(names, 0, name)
		default:
			names = append(names, name)
		}
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("%d more", len(names)-shown))
	}
	if len(presets) > 0 {
		names = append(names, "what the presets add ("+strings.Join(presets, ", ")+")")
	}
	return strings.Join(names, ", ")
}

// farewell tells the user what the session leaves them to know.
func (r *run) farewell() {
	record, err := r.store.Read(r.record.PID)
	if err != nil {
		return
	}
	grants := slices.DeleteFunc(record.Policy.Grants, func(g policy.Rule) bool {
		_, err := os.Lstat(g.Path)
		return g.Path != "" && err != nil
	})
	if len(grants) == 0 {
		return
	}
	program := r.Args
	if r.claude != nil {
		program = []string{r.Args[0], "--continue"}
	}
	r.Out.Print(ui.Notef("the session ended with %s; to go on with them from the start, for Write and Edit too, run", ui.Count(len(grants), "live grant")).
		Hint(shellword.Join(slices.Concat([]string{"nd7", "run"}, r.Flags, auditlog.Flags(auditlog.Needs(grants...)), program)...)))
}
