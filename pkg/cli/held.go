package cli

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func (w world) heldStore() held.Store { return held.Store{State: w.StateDir()} }

// heldChanges returns those of the session that is named, or else of the project that is meant.
func (w world) heldChanges(flag sessionFlag) ([]held.Entry, error) {
	all, err := w.heldStore().List(held.Any)
	if !flag.given() {
		return nearest(all, func(e held.Entry) nearness {
			if !w.HoldsHome(w.Dir) && w.System.Within(e.Path, w.Dir) {
				return inProject
			}
			return w.nearnessTo(e.Project, nil)
		}), err
	}
	record, missing := w.choose(flag)
	return slices.DeleteFunc(all, func(e held.Entry) bool { return missing != nil || e.Session != record.ID() }), err
}

// approveHeld asks one question for each session's changes.
func (w world) approveHeld(changes []held.Entry, lines *bufio.Scanner) error {
	d := held.Dialog{
		Store: w.heldStore(), Out: w.say(), Home: w.Home,
		ReadLine: func() (string, bool) {
			ok := lines.Scan()
			return lines.Text(), ok
		},
		Answered: func(e held.Entry, yes bool) {
			auditlog.In(w.StateDir()).Append(e.Session, approval.HeldAnswer(e, approval.YesIf(yes)))
		},
	}
	for len(changes) > 0 && !d.Ended {
		first := changes[0]
		same := func(e held.Entry) bool { return e.Session == first.Session }
		title := fmt.Sprintf("a session in %s changed files that run later, outside the sandbox, on %s", w.place(first.Project), first.Time.Local().Format(time.DateTime))
		d.Ask(title, slices.DeleteFunc(slices.Clone(changes), func(e held.Entry) bool { return !same(e) }))
		changes = slices.DeleteFunc(changes, same)
	}
	switch {
	case d.Ended:
		return errInputEnded
	case d.Failed:
		return errors.New("some changes stay pending")
	}
	return nil
}

func (w world) printHeld(changes []held.Entry) {
	const mostNames = 3
	names := map[string][]string{}
	for _, e := range changes {
		names[e.Project] = append(names[e.Project], ui.Tilde(e.Path, w.Home))
	}
	for _, project := range slices.Sorted(maps.Keys(names)) {
		fmt.Fprintln(w.Out, ui.Escape(fmt.Sprintf("held in %s: changes to %s", w.place(project), strings.Join(ui.Shorten(names[project], mostNames), ", "))))
	}
	if len(changes) > 0 {
		fmt.Fprintln(w.Out, "to see the held changes and to answer, run in their project: nd7 approve")
	}
}
