package cli

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/session"
)

var errInputEnded = errors.New("the input has ended, so the remaining requests stay pending")

type approveOptions struct{ session sessionFlag }

func newApprove(s Streams) *cobra.Command {
	var o approveOptions
	cmd := &cobra.Command{
		Use:   "approve [flags]",
		Short: "Answer the requests and the held changes that are pending",
		Long: `Go through the grants, and the uses of a token, that this project's sessions have asked for and that you have not answered.
Then go through their changes to files that would run later, outside the sandbox, also of sessions that have ended.
In your home directory, go through those of all projects.
Type one of the keys that are shown, and press Enter. Enter alone leaves a request pending.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, o.run),
	}
	o.session.add(cmd.Flags())
	return cmd
}

func (o *approveOptions) run(w world, _ []string) error {
	changes, failures := w.heldChanges(o.session)
	records, err := w.meant(o.session)
	if err == nil && o.session.given() {
		_, err = w.only(records)
	}
	if errors.Is(err, errNoSession) && (len(changes) > 0 || failures != nil) {
		records, err = nil, nil
	}
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(w.In)
	asked := len(changes) > 0
	for _, r := range records {
		requests := w.controller(r).Requests()
		for _, request := range requests.List() {
			if !requests.Has(request.ID) { // An earlier answer has met it.
				continue
			}
			asked = true
			w.say().Print(ui.Notef("%s asks", w.title(r)).Hint(request.Lines(w.Home, control.AgentTitle(r))...))
			answer, ok := readAnswer(w.Streams, lines, request)
			if !ok {
				return errors.Join(failures, errInputEnded)
			}
			failures = errors.Join(failures, w.answer(r, request, answer))
		}
	}
	failures = errors.Join(failures, w.approveHeld(changes, lines))
	if others := w.othersAsking(records); len(others) > 0 {
		w.say().Print(w.listing(ui.Notef("other sessions have requests pending: to answer them, add"), others))
	} else if !asked {
		w.say().Printf("no request is pending")
	}
	return failures
}

// othersAsking returns the sessions with pending requests, apart from some.
func (w world) othersAsking(records []*session.Record) []*session.Record {
	all, _ := w.Store.List() // nd7 status reports those that cannot be read.
	return slices.DeleteFunc(all, func(other *session.Record) bool {
		same := func(r *session.Record) bool { return r.PID == other.PID }
		return slices.ContainsFunc(records, same) || len(w.controller(other).Requests().List()) == 0
	})
}

var answers = map[string]approval.Answer{
	"y": approval.Yes, "yes": approval.Yes, "a": approval.Always, "always": approval.Always,
	"e": approval.Everywhere, "everywhere": approval.Everywhere, "n": approval.No, "no": approval.No, "": approval.None,
}

func readAnswer(s Streams, lines *bufio.Scanner, request approval.Request) (approval.Answer, bool) {
	keys, unfit := "[y] this session  [a] always in this project", []approval.Answer{approval.Everywhere}
	switch {
	case request.Operation != nil:
		keys, unfit = "[y] "+request.YesLabel(), append(unfit, approval.Always)
	case request.FitsEveryProject():
		keys, unfit = keys+"  [e] in every project", nil
	}
	for {
		fmt.Fprintf(s.Err, "%s  [n] no  [Enter] later: ", keys)
		if !lines.Scan() {
			fmt.Fprintln(s.Err)
			return approval.None, false
		}
		if answer, known := answers[strings.ToLower(strings.TrimSpace(lines.Text()))]; known && !slices.Contains(unfit, answer) {
			return answer, true
		}
	}
}

func (w world) answer(r *session.Record, request approval.Request, answer approval.Answer) error {
	if answer == approval.None {
		return nil
	}
	change, err := w.controller(r).Answer(request, answer)
	if change.Record != nil {
		w.reportGrant(change, request.Restart)
	}
	if flag, saved := map[approval.Answer]string{approval.Always: "--save", approval.Everywhere: "--global"}[answer]; err == nil && saved {
		w.say().Printf("saved in %s; `nd7 revoke %s` takes it back", ui.Tilde(config.Path(w.Machine), w.Home), flag)
	}
	return err
}
