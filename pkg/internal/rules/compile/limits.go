package compile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// FromAgentSandbox is the source of the rules that stand for the limits of an agent's own sandbox.
const FromAgentSandbox = policy.FromAgentSandbox

// translation turns the limits of an agent's own sandbox into rules.
// It takes away only what nd7 gives by default, so each grant of the user's overrides it.
type translation struct {
	*builder
	limits agent.Limits
	// kept has a line for each limit that is in force.
	kept []string
}

// keepLimits applies the limits of the agent's own sandbox, if it has one.
func (b *builder) keepLimits() error {
	if b.needs.Limits == nil {
		return nil
	}
	t := &translation{builder: b, limits: *b.needs.Limits}
	for _, step := range []func() error{t.writes, t.reads, t.hosts, t.variables} {
		if err := step(); err != nil {
			return err
		}
	}
	note := ui.Notef("%s is switched off, since it cannot start inside this one; nd7 keeps its limits for the whole session, and a grant overrides them:", t.name())
	note.Hints = t.kept
	b.Notes = append(b.Notes, note)
	return nil
}

func (t *translation) name() string {
	return t.stateOwner().Title + "'s own sandbox (" + cmp.Or(ui.Tilde(t.limits.Origin, t.Home), "its default") + ")"
}

// list notes a limit that is in force, with the flag that overrides it.
func (t *translation) list(limit string, targets []string, override string) {
	const shown = 4
	var names []string
	for _, target := range targets {
		if name := ui.Tilde(target, t.Home); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		t.kept = append(t.kept, limit+": "+strings.Join(ui.Shorten(names, shown), ", ")+" ("+override+")")
	}
}

// cannot refuses the start for a limit that the user wrote, and warns of one that is only the agent's default.
// The override, which may be "", is the flags that give up this one limit.
func (t *translation) cannot(limit, why, override string) error {
	note := ui.Notef("%s %s, which nd7 cannot do: %s", t.name(), limit, why)
	if t.limits.Origin == "" {
		t.Warnings = append(t.Warnings, note)
		return nil
	}
	if override != "" {
		return note.Hint("to start without this limit, add " + override)
	}
	return note.Hint("to start without that sandbox's limits, " + t.limits.Off)
}

// implicit reports whether nd7 has added a rule by default, and not because the user named it or its preset.
func (t *translation) implicit(r policy.Rule) bool {
	name, fromPreset := r.Source.Preset()
	return r.Source == policy.FromCore || (fromPreset && !t.named(name))
}

// named reports whether the user has asked for a preset.
func (t *translation) named(name string) bool {
	return slices.ContainsFunc(t.options.Layers, func(l Layer) bool { return slices.Contains(l.values(grant.Preset), name) })
}

func (t *translation) remove(match func(policy.Rule) bool) {
	t.Policy.Rules = slices.DeleteFunc(slices.Clone(t.Policy.Rules), match)
}

func (t *translation) variables() error {
	var withheld []string
	for _, name := range t.limits.Variables {
		switch {
		case t.Result.Env.Get(name) == "" || slices.Contains(t.keep, name):
		case t.signsInWith(name):
			if err := t.cannot("withholds "+name, "the agent itself needs it", "--env "+name); err != nil {
				return err
			}
		default:
			withheld = append(withheld, name)
			t.Result.Env = t.Result.Env.Without(name)
		}
	}
	t.Withheld = append(t.Withheld, withheld...)
	slices.Sort(t.Withheld)
	slices.Sort(withheld)
	t.list("withheld", withheld, "--env NAME")
	return nil
}
