package denial

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// maxHints bounds what one tool call adds to the model's context.
const maxHints = 3

// Server answers a session's hooks.
type Server struct {
	*Recorder
	Session int
	// Temp is the session's temporary directory.
	Temp string
	// Boundary is the lines that describe the session.
	Boundary []string
	// Warnings returns what the user must see although Claude Code's screen has covered nd7's own lines.
	Warnings func() string
	// NameOf returns the name that an address stands in for, or else the address.
	NameOf func(host string) string
}

// Answer answers one question.
func (d *Server) Answer(q Question) Answer {
	e, ok := d.Explainer()
	switch {
	case !ok:
		return Answer{}
	case q.Event == hook.SessionStart:
		a := Answer{Model: d.opening(e.Policy)}
		if d.Warnings != nil {
			a.User = d.Warnings()
		}
		return a
	case q.Event == hook.PreToolUse:
		d.Command(auditlog.Inside, q.Text)
		return Answer{Grants: slices.ContainsFunc(e.Policy.Grants, func(g policy.Rule) bool { return !e.Policy.SessionWide(g) })}
	}
	j := judge{Explainer: e, Question: q, profile: policy.Command, desk: d}
	if q.Tool != "" {
		j.profile = policy.Floor
	}
	if len(j.Dir) > policy.MaxPathLen || !strings.HasPrefix(j.Dir, "/") {
		j.Dir = e.Policy.Project
	}
	return j.hints()
}

func (d *Server) opening(p *policy.Policy) string {
	lines := slices.Concat([]string{"You run inside nd7, a sandbox that the kernel enforces."}, d.Boundary)
	if p.LimitExec {
		lines = append(lines, "Only the programs on an allowlist can run.")
	}
	if !p.PrivateNetwork() {
		lines = append(lines, fmt.Sprintf("/tmp is not writable. Put temporary files in $TMPDIR, which is %s.", ui.Escape(d.Temp)))
	}
	return strings.Join(append(lines,
		hiddenLooks(p)+" All else can be read.",
		fmt.Sprintf("When nd7 refuses something, do not work round it, and do not run nd7 yourself. Ask the user, who can run `nd7 allow` with `--session %d` in another terminal.", d.Session),
	), "\n")
}

// hiddenLooks says what a program sees of a hidden path.
func hiddenLooks(p *policy.Policy) string {
	switch {
	case p.Reduced:
		return `A hidden path gives "Permission denied".`
	case p.System == policy.Linux:
		return "A hidden path looks empty or absent."
	case p.Has(policy.Command, policy.HiddenENOENT):
		return "A hidden path looks absent."
	default:
		return `A hidden path gives "Operation not permitted", whether or not it exists.`
	}
}

// refusals returns those that the clues point at and the policy bears out.
func (j judge) refusals() (found []Refusal) {
	add := func(r Refusal) {
		same := func(o Refusal) bool { return o.Action == r.Action }
		if len(found) < maxHints && !slices.ContainsFunc(found, same) {
			found = append(found, r)
		}
	}
	for _, c := range j.Matches[:min(len(j.Matches), maxMatches)] {
		var seen []Refusal
		if c.Kind == Network {
			seen = j.desk.Lately(j.Text+" "+c.Host, c.Host == "")
		}
		// A refused lookup does not know which port was meant.
		seen = slices.DeleteFunc(seen, func(r Refusal) bool { return r.Host == c.Host && r.Port != c.Port })
		for _, r := range seen {
			add(r)
		}
		for _, a := range j.attempts(c) {
			d := j.Policy.Decide(j.profile, a.Action)
			if len(seen) > 0 || len(found) == maxHints || d.Allowed || j.Harmless(a.Action) {
				continue
			}
			r := Refusal{Action: a.Action, Reason: d.Reason}
			if !j.Policy.Decide(policy.Command, a.Action).Allowed {
				r.Remedy = j.Suggest(a)
			}
			if !slices.ContainsFunc(found, func(o Refusal) bool { return o.Action == r.Action }) {
				j.desk.Refused(auditlog.Inside, r)
			}
			add(r)
			break
		}
	}
	return found
}

const nestedHint = "A program tried to apply a sandbox of its own, which macOS refuses inside nd7's. No grant would help. " +
	"Turn that program's sandbox off, as with `swift build --disable-sandbox` or Chromium's `--no-sandbox`; nd7 still confines it."

func (j judge) hints() Answer {
	var model, user []string
	if j.Policy.System == policy.Darwin && slices.ContainsFunc(j.Matches, func(c ErrorMatch) bool { return c.Kind == Nested }) {
		model = append(model, nestedHint)
	}
	for _, r := range j.refusals() {
		what := "nd7 refused to " + ui.Escape(r.What())
		said := what + ": " + ui.Escape(r.Reason) + "."
		command := ui.Escape(r.Remedy.Command(j.desk.Session))
		switch onlyBash := j.profile == policy.Floor && r.Path != ""; {
		case onlyBash && j.Policy.Decide(policy.Command, r.Action).Allowed:
			said = what + " for this tool. The user has granted it live, which reaches only Bash. Use Bash for it, or ask the user to end the session and resume it with the command that nd7 then prints."
		case command != "" && slices.ContainsFunc(user, func(line string) bool { return strings.Contains(line, command) }):
			continue
		case command != "":
			said += " Do not work round this. If you need it, ask the user to run this in another terminal:\n  " + command
			if onlyBash {
				said += "\nThat reaches only Bash, so use Bash for it afterwards."
			}
			user = append(user, what+". To allow it, run:\n"+command+caveat(r.Remedy))
		case j.Hidden(r.Path):
			said += " nd7 does not say whether it exists. Do not work round this, and do not ask for it to be revealed: go on without it, or let the user do this step."
		default:
			said += strings.TrimSuffix(" No grant would help: "+ui.Escape(r.Remedy.Caveat), ": ") + ". Do not work round this: tell the user."
		}
		model = append(model, said)
	}
	return Answer{Model: strings.Join(model, "\n"), User: strings.Join(user, "\n")}
}

func caveat(r Remedy) string {
	if r.Caveat == "" {
		return ""
	}
	return "  # " + ui.Escape(r.Caveat)
}
