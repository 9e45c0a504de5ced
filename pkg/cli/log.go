package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type logOptions struct {
	session        sessionFlag
	follow, asJSON bool
}

func newLog(s Streams) *cobra.Command {
	var o logOptions
	cmd := &cobra.Command{
		Use:   "log [flags]",
		Short: "Show what a session did and was refused",
		Long: `Show the log of this project's running session, or else of its latest. The second column
says who saw each thing: nd7, the kernel or the proxy. An entry marked "inside" was
reported by the session, which could have made it up.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, o.run),
	}
	o.session.add(cmd.Flags())
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "keep printing until the session ends")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON, one entry per line")
	return cmd
}

// find returns the log of the running session that is meant, or else of the latest that would have been.
func (o *logOptions) find(w world) (string, error) {
	dir := auditlog.In(w.StateDir())
	r, notRunning := w.choose(o.session)
	if notRunning == nil {
		return dir.Path(r.ID()), nil
	} else if !o.session.given() && !errors.Is(notRunning, errNoSession) {
		return "", notRunning
	}
	logs, err := dir.List()
	if err != nil {
		return "", err
	}
	if o.session.given() {
		if i := slices.IndexFunc(logs, func(l auditlog.Log) bool { return l.Of(o.session.pid) }); i >= 0 {
			return logs[i].Path, nil
		}
		return "", fmt.Errorf("no session %d is running, or has left a log", o.session.pid)
	}
	found := nearest(logs, func(l auditlog.Log) nearness {
		start, _ := startOf(l) // A log that cannot be read is of no project.
		return w.nearnessTo(start.Project, nil)
	})
	_, runElsewhere := errors.AsType[elsewhereError](notRunning)
	switch {
	case len(found) > 0:
		return found[0].Path, nil
	case runElsewhere:
		return "", notRunning
	case len(logs) == 0:
		return "", errors.New("no session has left a log: start one with `nd7 run`")
	}
	note := ui.Notef("no session has left a log in %s: for one in another project, add --session", ui.Tilde(w.Dir, w.Home))
	if latest, _ := startOf(logs[0]); len(latest.Program) > 0 {
		note = note.Hint(w.sessionHint(latest.PID, latest.Program[0], latest.Project))
	}
	return "", note
}

// startOf returns what a log's first entry says of its session, or the zero Session.
func startOf(l auditlog.Log) (start auditlog.Session, err error) {
	for first, err := range auditlog.Read(l.Path, false) {
		if err != nil || first.Session == nil {
			return start, err
		}
		return *first.Session, nil
	}
	return start, nil
}

func (o *logOptions) run(w world, _ []string) error {
	path, err := o.find(w)
	if err != nil {
		return err
	}
	const columns = "%-8s %-6s %-7s %s"
	if !o.asJSON {
		fmt.Fprintf(w.Out, columns+"\n", "TIME", "SOURCE", "EVENT", "DETAIL")
	}
	for e, err := range auditlog.Read(path, o.follow) {
		line := ui.Escape(fmt.Sprintf(columns, e.Time.Local().Format(time.TimeOnly), e.Source, e.Event, describeEntry(e)))
		if o.asJSON {
			data, _ := json.Marshal(e) // It has just been decoded, so it can be encoded.
			line = string(ui.EscapeJSON(data))
		}
		if err == nil {
			_, err = fmt.Fprintln(w.Out, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func describeEntry(e auditlog.Entry) string {
	switch {
	case e.Session != nil:
		return fmt.Sprintf("session %d on %s: %s in %s", e.Session.PID, e.Time.Local().Format(time.DateOnly), shellword.Join(e.Session.Program...), e.Session.Project)
	case e.Code != nil:
		return fmt.Sprintf("exit status %d", *e.Code)
	case slices.Contains([]auditlog.Event{auditlog.Granted, auditlog.Revoked, auditlog.Asked, auditlog.Answered}, e.Event):
		var flags []string
		for _, g := range e.Grants {
			flags = append(flags, g.String())
		}
		return strings.TrimSuffix(e.Target+strings.Join(flags, " ")+": "+e.Text, ": ")
	case e.Event == auditlog.SecretUsed && len(e.Grants) > 0:
		return fmt.Sprintf("%s %s: %s (%s)", e.Method, e.Target, cmp.Or(e.Text, strconv.Itoa(e.Status)), e.Grants[0].Value)
	case e.Event == auditlog.Refused:
		return strings.TrimSuffix(fmt.Sprintf("%s %s: %s; %s", hint.Verb(e.Op), e.Target, e.Text, e.Fix), "; ")
	case e.Event == auditlog.Changed:
		return e.Target + " was " + e.Text
	default:
		return e.Target + e.Text
	}
}
