package denial

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Limits on what is kept in memory.
const (
	maxDistinct = 10_000
	maxTallied  = 500
	maxLately   = 32
	maxSummary  = 5
)

// Refusal is something that a session was refused.
type Refusal struct {
	policy.Action
	Reason string
	Remedy Remedy
}

// What says what was tried, as in "connect to github.com:22".
func (r Refusal) What() string { return Verb(r.Op) + " " + cmp.Or(r.Target(), "(unknown)") }

// Verb returns an operation as it goes before its target.
func Verb(op policy.Op) string {
	return cmp.Or(map[policy.Op]string{policy.OpExec: "run", policy.OpConnect: "connect to", policy.OpListen: "listen on port", policy.OpLookup: "look up"}[op], string(op))
}

// Recorder is safe for any goroutine.
type Recorder struct {
	Machine compile.Machine
	Log     *auditlog.Writer
	Record  func() (*session.Record, error)
	// Essentials are the programs that every allowlist has.
	Essentials []string

	mu     sync.Mutex
	logged map[string]bool
	tally  map[string]*tally
	// lately is the proxy's refusals, of which the last fresh came after the last command began.
	lately []Refusal
	fresh  int
}

type tally struct {
	Refusal
	count int
}

// Explainer answers for the session's policy of this moment, if that can be read.
func (w *Recorder) Explainer() (Explainer, bool) {
	record, err := w.Record()
	if err != nil {
		return Explainer{}, false
	}
	return Explainer{Machine: w.Machine, Policy: &record.Policy}, true
}

// Command notes a shell command.
func (w *Recorder) Command(by auditlog.Source, text string) {
	defer lazy.FreeMemory()
	w.mu.Lock()
	w.fresh = 0
	w.mu.Unlock()
	w.Log.Add(auditlog.Entry{Event: auditlog.Command, Source: by, Text: text})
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
	if rule := ToReach(policy.NetworkFilter, a.Host, a.Port); rule.Kind == policy.Host {
		entry.Needs = auditlog.Needs(rule)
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
			entry.Needs = []auditlog.Need{e.ToRun(program)}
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
	// Programs look for their optional logins all the time. The hook reports a look that mattered.
	case e.Harmless(a), a.Op == policy.OpRead && e.Hidden(a.Path):
		w.log(auditlog.Kernel, Refusal{Action: a, Reason: d.Reason})
	default:
		w.Refused(auditlog.Kernel, Refusal{a, d.Reason, e.Suggest(Attempt{Action: a})})
	}
	return !d.Allowed
}

func (w *Recorder) log(by auditlog.Source, r Refusal) {
	w.Log.Add(auditlog.Entry{Event: auditlog.Refused, Source: by, Op: r.Op, Target: r.Target(), Text: r.Reason, Needs: r.Remedy.Needs, Fix: r.Remedy.Command(0)})
}

// Refused logs a refusal, and counts it for the summary.
func (w *Recorder) Refused(by auditlog.Source, r Refusal) {
	w.log(by, r)
	fix := r.Remedy.Command(0)
	w.mu.Lock()
	defer w.mu.Unlock()
	if by == auditlog.Proxy {
		w.lately = append(w.lately[max(0, len(w.lately)-maxLately+1):], r)
		w.fresh = min(w.fresh+1, len(w.lately))
	}
	if w.tally == nil {
		w.tally = map[string]*tally{}
	}
	key := cmp.Or(fix, r.What())
	if w.tally[key] == nil && len(w.tally) < maxTallied {
		w.tally[key] = &tally{Refusal: r}
	}
	if t := w.tally[key]; t != nil {
		t.count++
	}
}

// Regranted forgets the proxy's recent refusals, which may no longer hold.
func (w *Recorder) Regranted() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lately, w.fresh = nil, 0
}

// Lately returns the proxy's recent refusals of hosts that a text names. If
// there is none, orFresh asks for all since the last command began.
func (w *Recorder) Lately(text string, orFresh bool) []Refusal {
	w.mu.Lock()
	defer w.mu.Unlock()
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" \t\n/:@'\"=;?", r) })
	named := slices.DeleteFunc(slices.Clone(w.lately), func(r Refusal) bool { return !slices.Contains(words, r.Host) })
	if len(named) == 0 && orFresh {
		return slices.Clone(w.lately[len(w.lately)-w.fresh:])
	}
	return named
}

// Summary lists the most frequent refusals that no grant has lifted since.
func (w *Recorder) Summary() []ui.Note {
	e, ok := w.Explainer()
	w.mu.Lock()
	defer w.mu.Unlock()
	tallies := slices.DeleteFunc(slices.Collect(maps.Values(w.tally)), func(t *tally) bool {
		if !ok {
			return false
		}
		d := e.Policy.Decide(policy.Command, t.Action)
		return d.Allowed && slices.Contains(e.Policy.Grants, d.Rule)
	})
	if len(tallies) == 0 {
		return nil
	}
	slices.SortFunc(tallies, func(a, b *tally) int { return cmp.Or(b.count-a.count, strings.Compare(a.What(), b.What())) })
	note := ui.Notef("refused most often (`nd7 log` has all; with --save, a line holds for later sessions here)")
	for _, t := range tallies[:min(len(tallies), maxSummary)] {
		line := fmt.Sprintf("# %s: %.200s", ui.Count(t.count, "refusal"), t.What())
		if fix := t.Remedy.Command(0); fix != "" {
			line = fix + "  " + line
		}
		note = note.Hint(line)
	}
	return []ui.Note{note}
}
