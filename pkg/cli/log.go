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
	"github.com/nd7-dev/nd7/pkg/internal/digest"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// maxOwnScript is how much the table shows of a command that an agent has not reported.
const maxOwnScript = 100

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

// logOf returns the log of the running session that is meant, or else of the latest that would have been.
func (w world) logOf(flag sessionFlag) (string, error) {
	dir := auditlog.In(w.StateDir())
	running, notRunning := w.meant(flag)
	if notRunning != nil && !flag.given() && !errors.Is(notRunning, errNoSession) {
		return "", notRunning
	}
	logs, err := dir.List()
	if err != nil {
		return "", err
	}
	var found []auditlog.Log
	if pid, isPID := flag.pid(); isPID {
		found = slices.DeleteFunc(logs, func(l auditlog.Log) bool { return !l.Of(pid) })
	} else if flag.given() || notRunning != nil {
		found = pick(flag, logs, func(l auditlog.Log) (int, string, nearness) {
			start, _ := startOf(l.Path) // A log that cannot be read is of no project.
			return start.PID, start.Name, w.nearnessTo(start.Project, nil)
		})
	}
	// One that has ended in this project comes before one of its name that runs in another.
	if notRunning == nil && (len(found) == 0 || slices.ContainsFunc(found, func(l auditlog.Log) bool { return l.Path == dir.Path(running[0].ID()) })) {
		r, err := w.only(running)
		if err != nil {
			return "", err
		}
		return dir.Path(r.ID()), nil
	}
	_, runElsewhere := errors.AsType[elsewhereError](notRunning)
	switch {
	case len(found) > 0:
		return found[0].Path, nil
	case flag.given():
		return "", fmt.Errorf("no session %s is running, or has left a log", flag.String())
	case runElsewhere:
		return "", notRunning
	case len(logs) == 0:
		return "", errors.New("no session has left a log: start one with `nd7 run`")
	}
	note := ui.Notef("no session has left a log in %s: for one in another project, add --session", ui.Tilde(w.Dir, w.Home))
	if latest, _ := startOf(logs[0].Path); len(latest.Program) > 0 {
		note = note.Hint(w.sessionHint(latest.PID, latest.Name, latest.Program[0], latest.Project))
	}
	return "", note
}

// startOf returns what a log's first entry says of its session, or the zero Session.
func startOf(path string) (start auditlog.Session, err error) {
	for first, err := range auditlog.Read(path, false) {
		if err != nil || first.Session == nil {
			return start, err
		}
		return *first.Session, nil
	}
	return start, nil
}

func (o *logOptions) run(w world, _ []string) error {
	path, err := w.logOf(o.session)
	if err != nil {
		return err
	}
	const columns = "%-8s %-6s %-7s %s"
	if !o.asJSON {
		fmt.Fprintf(w.Out, columns+"\n", "TIME", "SOURCE", "EVENT", "DETAIL")
	}
	reports := false
	for e, err := range auditlog.Read(path, o.follow) {
		detail := describeEntry(e)
		// An agent that reports the model's commands also runs pages of its own script.
		if e.Event == auditlog.Command && e.Source == auditlog.Inside {
			reports = true
		} else if e.Event == auditlog.Command && reports && len(detail) > maxOwnScript {
			detail = fmt.Sprintf("%.*s… (--json has more)", maxOwnScript, detail)
		}
		line := ui.Escape(fmt.Sprintf(columns, e.Time.Local().Format(time.TimeOnly), e.Source, e.Event, detail))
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
		return fmt.Sprintf("%s on %s: %s in %s", ui.Session(e.Session.PID, e.Session.Name), e.Time.Local().Format(time.DateOnly), shellword.Join(e.Session.Program...), e.Session.Project)
	case e.Event == auditlog.Command && e.ID != 0:
		return fmt.Sprintf("#%d %s", e.ID, e.Text)
	case e.Event == auditlog.Exited:
		return fmt.Sprintf("#%d %s", e.ID, digest.DescribeExit(e.Code, e.Failed, e.Milliseconds))
	case e.Event == auditlog.ToolUsed && e.Failed:
		return strings.TrimSpace(e.Tool+" "+e.Target) + ": failed"
	case e.Event == auditlog.ToolUsed:
		return strings.TrimSpace(e.Tool + " " + e.Target)
	case e.Code != nil:
		return strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", *e.Code, e.Text), ": ")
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
