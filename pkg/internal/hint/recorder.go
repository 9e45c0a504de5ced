package hint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Limits on what is kept in memory.
const (
	maxDistinct = 10_000
	maxCounted  = 500
	maxRecent   = 32
	maxSummary  = 5
)

// Refusal is something that a session was refused.
type Refusal struct {
	policy.Action
	Reason string
	Remedy approval.Request
}

// What says what was tried, as in "connect to github.com:22".
func (r Refusal) What() string {
	if r.Op == policy.OpListen && r.Port == 0 {
		return "listen on a port"
	}
	return Verb(r.Op) + " " + cmp.Or(r.Target(), "(unknown)")
}

// Verb returns an operation as it goes before its target.
func Verb(op policy.Op) string {
	return cmp.Or(map[policy.Op]string{policy.OpExec: "run", policy.OpConnect: "connect to", policy.OpListen: "listen on port", policy.OpLookup: "look up", opSignIn: "sign in to", opUse: "use a secret to", OpMemory: "give more memory to"}[op], string(op))
}

// Recorder notes what a running session does and is refused: in its log, and
// for the summary at its end. It is safe for concurrent use.
type Recorder struct {
	Machine compile.Machine
	Log     *auditlog.Writer
	Record  func() (*session.Record, error)
	// Essentials are the programs that every allowlist has.
	Essentials []string
	// OptionalHosts and SharedHosts are as in the agent's Spec.
	OptionalHosts, SharedHosts []string

	// calling is true from the start of a command or a fetch until a tool's result.
	calling         atomic.Bool
	keychainRefused atomic.Bool

	mu     sync.Mutex
	logged map[string]bool
	counts map[string]*counter
	// recent is the proxy's refusals, of which the last fresh came after the last command began.
	recent []Refusal
	fresh  int
	// ports are those of refusedPorts.
	ports []uint16
}

type counter struct {
	Refusal
	count int
}

// Explainer answers for the session's policy of this moment, if that can be read.
func (w *Recorder) Explainer() (Explainer, bool) {
	record, err := w.Record()
	if err != nil {
		return Explainer{}, false
	}
	return For(w.Machine, &record.Policy), true
}

// CommandBegins notes the start of a shell command, to which the next refusals belong.
func (w *Recorder) CommandBegins() {
	defer lazy.FreeMemory()
	w.calling.Store(true)
	w.mu.Lock()
	w.fresh = 0
	w.ports = nil
	w.mu.Unlock()
}

// Calling reports whether a command or a fetch has begun, and no tool has had a result since.
func (w *Recorder) Calling() bool { return w.calling.Load() }

// AgentsOwn reports whether a connection to a host, at this moment, is taken for one that the agent tries by itself and does without.
func (w *Recorder) AgentsOwn(host string) bool {
	return slices.Contains(w.OptionalHosts, host) || (slices.Contains(w.SharedHosts, host) && !w.calling.Load())
}

// first reports whether something has not been logged yet.
func (w *Recorder) first(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.logged == nil || len(w.logged) >= maxDistinct {
		w.logged = map[string]bool{}
	}
	known := w.logged[key]
	w.logged[key] = true
	return !known
}

// Reached notes, once, a host that the proxy connected to.
func (w *Recorder) Reached(a policy.Action) {
	if !w.first(a.Target()) {
		return
	}
	entry := auditlog.Entry{Event: auditlog.Reached, Source: auditlog.Proxy, Target: a.Target()}
	if rule := hostname.RuleFor(policy.NetworkFilter, a.Host, a.Port); rule.Kind == policy.Host {
		entry.Grants = auditlog.Grants(grant.FromRules(rule)...)
	}
	w.Log.Add(entry)
}

// Started notes, once each, a program and its interpreters, or the first of them that is refused.
func (w *Recorder) Started(chain ...string) {
	e, ok := w.Explainer()
	if !ok {
		return
	}
	for _, program := range chain {
		if a := (policy.Action{Op: policy.OpExec, Path: program}); e.Policy.LimitExec && w.Denied(a) {
			return
		}
	}
	for _, program := range chain {
		if !w.first(program) {
			continue
		}
		entry := auditlog.Entry{Event: auditlog.Exec, Source: auditlog.Kernel, Target: program}
		if !slices.Contains(w.Essentials, program) {
			entry.Grants = []auditlog.Grant{e.ToRun(program)}
		}
		w.Log.Add(entry)
	}
}

// Denied notes an action that the kernel was asked about, if the policy refuses it to a command.
func (w *Recorder) Denied(a policy.Action) bool {
	e, ok := w.Explainer()
	if !ok {
		return false
	}
	d := e.Policy.Decide(policy.Command, a)
	switch {
	case d.Allowed:
	// Programs look for their optional settings and logins all the time. The hook reports a look that mattered.
	case e.Harmless(a), a.Op == policy.OpRead && e.Policy.Access(policy.Command, a.Path) == policy.Hidden:
		w.log(auditlog.Kernel, Refusal{Action: a, Reason: d.Reason}, true)
	case a.Service == keychain.Service:
		w.keychainRefused.Store(true)
		w.log(auditlog.Kernel, Refusal{a, "the keychain is closed", e.keychainRemedy()}, true)
	default:
		w.Refused(auditlog.Kernel, Refusal{a, d.Reason, e.Suggest(Attempt{Action: a})})
	}
	return !d.Allowed
}

func (w *Recorder) log(by auditlog.Source, r Refusal, harmless bool) {
	w.Log.Add(auditlog.Entry{Event: auditlog.Refused, Source: by, Op: r.Op, Target: r.Target(), Text: r.Reason, Grants: auditlog.Grants(r.Remedy.Grants...), Fix: r.Remedy.Command(0), Harmless: harmless})
}

// Refused logs a refusal, and counts it for the summary.
func (w *Recorder) Refused(by auditlog.Source, r Refusal) {
	harmless := w.AgentsOwn(r.Host)
	w.log(by, r, harmless)
	fix := r.Remedy.Command(0)
	w.mu.Lock()
	defer w.mu.Unlock()
	if by == auditlog.Proxy && r.Op != opUse {
		w.recent = append(w.recent[max(0, len(w.recent)-maxRecent+1):], r)
		w.fresh = min(w.fresh+1, len(w.recent))
	}
	if by == auditlog.Kernel && r.Op == policy.OpListen && len(w.ports) < maxRecent && !slices.Contains(w.ports, r.Port) {
		w.ports = append(w.ports, r.Port)
	}
	if w.counts == nil {
		w.counts = map[string]*counter{}
	}
	key := cmp.Or(fix, r.What())
	if w.counts[key] == nil && len(w.counts) < maxCounted && !harmless {
		w.counts[key] = &counter{Refusal: r}
	}
	if t := w.counts[key]; t != nil {
		t.count++
	}
}

// OpMemory is refused to a command that nd7 kills for its memory. Its target is the name of the command's largest process.
const OpMemory policy.Op = "memory"

// opUse is a request at a secret's host. Its target is the words for what it would do.
const opUse policy.Op = "use"

func useOf(does string) Refusal { return Refusal{Action: policy.Action{Op: opUse, Host: does}} }

// RefusedUse notes a request that has not gone to a secret's host.
func (w *Recorder) RefusedUse(does, reason string) {
	r := useOf(does)
	r.Reason = reason
	w.Refused(auditlog.Proxy, r)
}

// AllowedUse takes a use to which the user has said yes out of the summary.
func (w *Recorder) AllowedUse(does string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.counts, useOf(does).What())
}

// PolicyChanged forgets those of the proxy's recent refusals that a live grant
// has lifted. It keeps the others, because the news of a change can arrive after
// a refusal that was made under the new policy. p is nil if it cannot be read.
func (w *Recorder) PolicyChanged(p *policy.Policy) {
	if p == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	lifted := func(r Refusal) bool { return r.liftedIn(p) }
	fresh := slices.DeleteFunc(slices.Clone(w.recent[len(w.recent)-w.fresh:]), lifted)
	w.recent = slices.DeleteFunc(w.recent, lifted)
	w.fresh = len(fresh)
}

// liftedIn reports whether a live grant allows the action, or is one that was suggested for it.
func (r Refusal) liftedIn(p *policy.Policy) bool {
	granted := grant.FromRules(p.Grants...)
	return r.allowedLive(p) || slices.ContainsFunc(r.Remedy.Grants, func(g grant.Grant) bool { return slices.Contains(granted, g) })
}

// allowedLive reports whether a live grant allows the action.
func (r Refusal) allowedLive(p *policy.Policy) bool {
	d := p.Decide(policy.Command, r.Action)
	return d.Allowed && slices.Contains(p.Grants, d.Rule)
}

// Recent returns the proxy's recent refusals of hosts that a text names. If
// there is none, orFresh asks for all since the last command began.
func (w *Recorder) Recent(text string, orFresh bool) []Refusal {
	w.mu.Lock()
	defer w.mu.Unlock()
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" \t\n/:@'\"=;?", r) })
	named := slices.DeleteFunc(slices.Clone(w.recent), func(r Refusal) bool { return !slices.Contains(words, r.Host) })
	if len(named) == 0 && orFresh {
		return slices.Clone(w.recent[len(w.recent)-w.fresh:])
	}
	return named
}

// lacking returns those of some grants that the policy does not meet.
func (e Explainer) lacking(grants []grant.Grant) []grant.Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g grant.Grant) bool { return e.Meets(approval.Request{Grants: []grant.Grant{g}}) })
}

// Standing counts the different refusals that no grant has lifted since.
func (w *Recorder) Standing() int { return len(w.standing()) }

// standing returns those refusals, with only the grants that the session lacks.
func (w *Recorder) standing() (counters []counter) {
	e, ok := w.Explainer()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, counted := range w.counts {
		t := *counted
		if ok {
			t.Remedy.Grants = e.lacking(t.Remedy.Grants)
		}
		given := len(t.Remedy.Grants) == 0 && len(counted.Remedy.Grants) > 0
		if !ok || (!given && !t.allowedLive(e.Policy)) {
			counters = append(counters, t)
		}
	}
	return counters
}

// Summary lists the most frequent of them.
func (w *Recorder) Summary() []ui.Note {
	counters := w.standing()
	if len(counters) == 0 {
		return nil
	}
	slices.SortFunc(counters, func(a, b counter) int { return cmp.Or(b.count-a.count, strings.Compare(a.What(), b.What())) })
	note := ui.Notef("refused most often (`nd7 log` has all); a line allows it in later sessions here")
	for _, t := range counters[:min(len(counters), maxSummary)] {
		line := fmt.Sprintf("# %s: %.200s", ui.Count(t.count, "refusal"), t.What())
		if fix := t.Remedy.SaveCommand(); fix != "" {
			line = fix + "  " + line
		}
		note = note.Hint(line)
	}
	return []ui.Note{note}
}
