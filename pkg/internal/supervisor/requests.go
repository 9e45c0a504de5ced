package supervisor

import (
	"cmp"
	"errors"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// AgentTitle returns what people call a session's agent.
func AgentTitle(r *session.Record) string {
	if known := registry.Named(r.Agent); known != nil {
		return known.Info().Title
	}
	return "the program"
}

// requestHandler connects a session's queue of requests to its record, its log and its proxy.
type requestHandler struct{ *run }

func (r *run) openRequests() {
	var user approval.Prompter
	if r.relay != nil {
		user = r.prompter()
	}
	r.requests = approval.NewQueue(approval.In(r.Host.Store.Path(r.record.PID)), requestHandler{r}, user, cmp.Or(seam.Get().AnswerTimeout, approval.Timeout))
	r.atEnd(every(pollInterval, r.requests.Sync))
}

func (r *run) prompter() prompter { return prompter{r.relay, r.Host.Home, AgentTitle(r.record)} }

func (h requestHandler) Apply(request approval.Request, answer approval.Answer) error {
	_, err := Controller{Installation: h.Host, PID: h.record.PID}.Approve(request, answer)
	if err != nil {
		text := ui.AsNote(err).Text
		_ = h.logNote(text)
		h.prompter().tell(text)
	}
	if errors.Is(err, errNotSaved) {
		return nil
	}
	return err
}

func (h requestHandler) Has(request approval.Request) bool {
	record, err := h.follower.read()
	if err != nil {
		return false
	}
	lacks := func(name string) bool { return !slices.Contains(record.Released, name) }
	return denial.Explainer{Machine: h.Host.Machine, Policy: &record.Policy}.Meets(request) && !slices.ContainsFunc(grant.Values(request.Grants, grant.Env), lacks)
}

// Asked logs as from inside, since a session can bring about any number of requests.
func (h requestHandler) Asked(request approval.Request) {
	h.recorder.Log.Add(auditlog.Entry{Event: auditlog.Asked, Source: auditlog.Inside, Text: request.Refused, Grants: auditlog.Grants(request.Grants...)})
}

func (h requestHandler) Answered(request approval.Request, answer approval.Answer) {
	h.recorder.Log.Add(answerEntry(request, answer))
}

func answerEntry(request approval.Request, answer approval.Answer) auditlog.Entry {
	return auditlog.Entry{Event: auditlog.Answered, Source: auditlog.ND7, Text: string(answer), Grants: auditlog.Grants(request.Grants...)}
}

func proxyRefusal(r *proxy.Refusal) denial.Refusal {
	a := policy.Action{Op: policy.OpConnect, Host: r.Target.Host, Port: r.Target.Port}
	return denial.Refusal{Action: a, Reason: r.Reason, Remedy: denial.RemedyOf(r.Grant)}
}

// connectionRequest leaves out the hosts that the agent tries unasked. If a command fails for lack of one, the hook asks.
func (r *run) connectionRequest(refusal *proxy.Refusal) (approval.Request, bool) {
	e, ok := r.recorder.Explainer()
	if !ok || slices.Contains(r.recorder.OptionalHosts, refusal.Target.Host) {
		return approval.Request{}, false
	}
	return e.Request(proxyRefusal(refusal))
}

func (h requestHandler) WouldAsk(refusal *proxy.Refusal) bool {
	request, ok := h.connectionRequest(refusal)
	return ok && h.requests.WouldWait(request)
}

func (h requestHandler) Ask(refusal *proxy.Refusal) {
	if request, ok := h.connectionRequest(refusal); ok {
		h.requests.Submit(request)
	}
}
