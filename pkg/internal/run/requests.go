package run

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// requests connects a session's queue of requests to its record, its log and its proxy.
type requests struct {
	*approval.Queue
	session  *control.Session
	recorder *hint.Recorder
	report   *report.Report
	hooks    *hint.Server
	held     *held.Set
	// user is nil if the session does not prompt.
	user *prompter
	// headless is true if nd7's messages go to no terminal.
	headless bool
	quiet    bool
	work     *work

	mu sync.Mutex
	// news is what the model is told with the next result of a tool.
	news []string
}

// maxPrinted bounds the requests that a headless session prints as they come.
const maxPrinted = 5

// canPrint reports whether a line of nd7's disturbs no screen. A program that is no agent is taken to draw none.
func (h *requests) canPrint() bool { return h.headless || !h.work.isAgent }

func (r *run) openRequests() error {
	h := &requests{session: r.session, recorder: r.recorder, report: r.report, held: r.guard.Held, headless: !term.IsTerminal(int(os.Stderr.Fd()))}
	h.work, h.quiet = r.work, r.Quiet
	var user approval.Prompter
	if r.console.prompts {
		record, err := r.session.Record()
		if err != nil {
			return err
		}
		h.user = &prompter{r.console.relay, r.Host.Home, control.AgentTitle(record)}
		user = h.user
	}
	dir := approval.In(r.session.SessionDir)
	h.Queue = approval.NewQueue(dir, h, user, answerTimeout())
	h.held.Prompt = h.promptHeld
	r.requests = h
	r.loop.Add(func(t *loop.Task) {
		t.WatchEntries(r.session.SessionDir)
		t.WatchEntries(string(dir))
		t.WatchEntries(h.held.Dir())
		h.Sync()
	})
	return nil
}

func answerTimeout() time.Duration { return cmp.Or(seam.Get().AnswerTimeout, approval.Timeout) }

func (h *requests) Apply(request approval.Request, answer approval.Answer) (err error) {
	switch {
	case request.Operation != nil: // The queue keeps the yes.
	case request.Held != nil:
		err = h.held.Accept(request.Held...)
	default:
		var change control.Change
		change, err = h.session.Controller().Approve(request, answer)
		if change.Record != nil {
			h.showMovedPorts(control.MovedPorts(change.Record, change.Rules))
		}
	}
	if err != nil {
		text := ui.AsNote(err).Text
		_ = h.report.Logged(text)
		h.user.tell(text)
	}
	if errors.Is(err, control.ErrNotSaved) {
		return nil
	}
	return err
}

func (h *requests) Has(request approval.Request) bool {
	if request.Held != nil {
		return !slices.ContainsFunc(request.Held, func(e held.Entry) bool { return h.held.Pending(e.ID) })
	}
	record, err := h.session.Record()
	if err != nil || request.Operation != nil {
		return false
	}
	lacks := func(name string) bool { return !slices.Contains(record.Released, name) }
	return approval.Judge{Machine: h.session.Machine, Policy: &record.Policy}.Meets(request) && !slices.ContainsFunc(grant.Values(request.Grants, grant.Env), lacks)
}

// Asked logs as from inside, since a session can bring about any number of requests.
func (h *requests) Asked(request approval.Request) {
	if request.Held != nil { // Each has been logged as a change.
		return
	}
	h.recorder.Log.Add(auditlog.Entry{Event: auditlog.Asked, Source: auditlog.Inside, Target: request.Subject(), Text: request.Refused, Grants: auditlog.Grants(request.Grants...)})
	// The summary comes only at the end, which a server or an editor's agent may not reach for days.
	if refused := cmp.Or(request.Refused, request.Subject()); h.headless && h.user == nil && refused != "" && request.ID <= maxPrinted {
		h.report.Print(ui.Notef("refused to %s; to allow it while the session runs", refused).Hint(cmp.Or(request.Command(h.session.PID), h.approveCommand())))
	}
}

func (h *requests) approveCommand() string {
	return fmt.Sprintf("nd7 approve --session %d", h.session.PID)
}

func (h *requests) Answered(request approval.Request, answer approval.Answer) {
	for _, e := range request.Held {
		h.recorder.Log.Add(approval.HeldAnswer(e, answer))
	}
	if request.Held == nil {
		h.recorder.Log.Add(control.AnswerEntry(request, answer))
	}
}

func proxyRefusal(r *proxy.Refusal) hint.Refusal {
	return hint.Refusal{Action: r.Target.Action(), Reason: r.Reason, Remedy: approval.RequestFor(r.Grant)}
}

// permits returns nil if the managed policy lets the session be given some grants.
func (h *requests) permits(grants ...grant.Grant) error {
	p, err := h.session.Policy()
	if err != nil {
		return err
	}
	return h.session.Permits(p, grants...)
}

// connectionRequest leaves out the hosts that the agent tries unasked. If a command fails for lack of one, the hook asks.
func (h *requests) connectionRequest(refusal *proxy.Refusal) (approval.Request, bool) {
	e, ok := h.recorder.Explainer()
	if !ok || h.recorder.AgentsOwn(refusal.Target.Host) {
		return approval.Request{}, false
	}
	r := proxyRefusal(refusal)
	if e.Policy.PortOnly(refusal.Grant) {
		r.Remedy.Warning = compile.PortOnlyNote(e.Policy, refusal.Grant).Text
	}
	return e.Request(r)
}

func (h *requests) WouldAsk(refusal *proxy.Refusal) bool {
	request, ok := h.connectionRequest(refusal)
	return ok && h.WouldWait(request)
}

func (h *requests) Ask(refusal *proxy.Refusal) {
	if request, ok := h.connectionRequest(refusal); ok {
		h.Submit(request)
	}
}

// observe is told of each connection.
func (h *requests) observe(t proxy.Target, refusal *proxy.Refusal) {
	if refusal == nil {
		h.recorder.Reached(t.Action())
		return
	}
	h.recorder.Refused(auditlog.Proxy, proxyRefusal(refusal))
	if request, ok := h.connectionRequest(refusal); ok {
		h.Add(request)
	}
}
