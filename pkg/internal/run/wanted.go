package run

import (
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// wantedVariables asks the user, once each, for the withheld variables that the agent's MCP servers need.
type wantedVariables struct {
	agent    *agent.Invocation
	requests *requests
	// warned are those that the start has named, and asked the names of those that the user has been asked for.
	warned []agent.WantedVariable
	asked  []string
}

// watchWantedVariables returns nil if there can be none.
func watchWantedVariables(a *agent.Invocation, h *requests, l *loop.Loop) *wantedVariables {
	if a == nil || len(h.hooks.Withheld()) == 0 {
		return nil
	}
	w := &wantedVariables{agent: a, requests: h}
	w.warned = w.find()
	h.report.Warn(wantedNotes(w.warned)...)
	began := time.Now()
	l.Add(func(t *loop.Task) {
		t.After(time.Second + backOff(began))
		if time.Since(began) < time.Second { // The agent is still starting.
			return
		}
		for _, wanted := range w.find() {
			if !slices.Contains(w.asked, wanted.Name) {
				w.asked = append(w.asked, wanted.Name)
				go w.askFor(wanted)
			}
		}
	})
	return w
}

func (w *wantedVariables) find() []agent.WantedVariable {
	return w.agent.Wanted(w.requests.hooks.Withheld())
}

// finish names those that the start could not.
func (w *wantedVariables) finish() {
	if w == nil {
		return
	}
	later := slices.DeleteFunc(w.find(), func(wanted agent.WantedVariable) bool {
		return slices.ContainsFunc(w.warned, func(other agent.WantedVariable) bool { return other.Name == wanted.Name })
	})
	w.requests.report.Print(wantedNotes(later)...)
}

// askFor tells the user of a variable that the prompt may not ask for, unless a warning has.
func (w *wantedVariables) askFor(wanted agent.WantedVariable) {
	if request, ok := w.requests.hooks.WantedRequest(wanted); ok {
		w.requests.Submit(request)
	} else if !slices.Contains(w.warned, wanted) && w.requests.user != nil {
		w.requests.user.tell(wantedNotes([]agent.WantedVariable{wanted})[0].Text)
	}
}

func wantedNotes(all []agent.WantedVariable) (notes []ui.Note) {
	for _, wanted := range all {
		flag := hint.GrantFor(wanted.Name)
		notes = append(notes, ui.Notef("%s refers to %s, which is withheld; to provide it, start with %s", wanted.By, wanted.Name, flag))
	}
	return notes
}
