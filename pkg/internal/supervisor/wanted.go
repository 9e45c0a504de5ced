package supervisor

import (
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// watchWantedVariables asks the user, once each, for the withheld variables that the agent's MCP servers need.
// It returns the function that stops it, and that names those which the start could not.
func (r *run) watchWantedVariables() (finish func()) {
	if r.agent == nil || len(r.Withheld) == 0 {
		return func() {}
	}
	known := r.agent.Wanted(r.Withheld)
	r.Warnings = append(r.Warnings, wantedNotes(known)...)
	done := make(chan struct{})
	go func() {
		var asked []string
		// Servers start with the agent, so it looks ever less often.
		for wait := time.Second; ; wait += wait / 2 {
			select {
			case <-time.After(wait):
			case <-done:
				return
			}
			for _, wanted := range r.agent.Wanted(r.hooks.Withheld()) {
				if !slices.Contains(asked, wanted.Name) {
					asked = append(asked, wanted.Name)
					r.askFor(wanted, slices.Contains(known, wanted))
				}
			}
		}
	}()
	return func() {
		close(done)
		later := slices.DeleteFunc(r.agent.Wanted(r.hooks.Withheld()), func(wanted agent.WantedVariable) bool {
			return slices.ContainsFunc(known, func(other agent.WantedVariable) bool { return other.Name == wanted.Name })
		})
		r.Out.Print(wantedNotes(later)...)
	}
}

// askFor tells the user of a variable that the prompt may not ask for, unless a warning has.
func (r *run) askFor(wanted agent.WantedVariable, warned bool) {
	if request, ok := r.hooks.WantedRequest(wanted); ok {
		r.requests.Submit(request)
	} else if !warned && r.relay != nil {
		r.prompter().tell(wantedNotes([]agent.WantedVariable{wanted})[0].Text)
	}
}

func wantedNotes(all []agent.WantedVariable) (notes []ui.Note) {
	for _, wanted := range all {
		flag := denial.GrantFor(wanted.Name)
		notes = append(notes, ui.Notef("%s refers to %s, which is withheld; to provide it, start with %s", wanted.By, wanted.Name, flag))
	}
	return notes
}
