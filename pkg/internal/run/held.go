package run

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
)

// promptHeld puts held changes in the queue. A difference that the box cannot show whole waits for the end.
func (h *requests) promptHeld(entries []held.Entry) (wait func()) {
	request := approval.Request{Held: entries}
	if h.user == nil || !h.user.Fits(h.user.question(request)) {
		return nil
	}
	return func() {
		if h.Submit(request) != approval.No {
			return
		}
		if _, err := h.held.Decline(entries...); err != nil {
			h.user.tell(h.report.Logged(err.Error()).Text)
		}
	}
}

// dialog returns the way to ask the user while no program has the terminal, or nil.
func (r *run) dialog() *held.Dialog {
	if r.terminated || r.session.Stopping() || !r.onTerminal() || !terminal.Foreground(os.Stderr) || !onFor(r.Ask, true) || terminal.DropInput(os.Stdin) != nil {
		return nil
	}
	return &held.Dialog{
		Store: r.guard.Held.Store, Out: r.report.Printer, Home: r.Host.Home, ReadLine: r.readLine,
		Answered: func(e held.Entry, yes bool) { r.report.Log.Add(approval.HeldAnswer(e, approval.YesIf(yes))) },
	}
}

// readLine takes a signal for no answer, and so a silence that is as long as a request's or lasts until the session's deadline.
func (r *run) readLine() (string, bool) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	if r.session.Stopping() { // Its signal may have come before this listened.
		return "", false
	}
	patience := answerTimeout()
	if !r.deadline.IsZero() {
		patience = min(patience, time.Until(r.deadline))
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	line, answered := terminal.ReadLine(ctx, os.Stdin)
	if !answered {
		_ = terminal.DropInput(os.Stdin) // Half an answer would go to the shell. It fails only if the terminal has gone.
	}
	return line, answered
}
