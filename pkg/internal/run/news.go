package run

import (
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// maxNews bounds what the model is told with one result.
const maxNews = 5

func (h *requests) tellModel(text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.news = append(h.news[max(len(h.news)-maxNews+1, 0):], ui.Escape(text))
}

func (h *requests) takeNews() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	news := strings.Join(h.news, "\n")
	h.news = nil
	return news
}

// endedCommand is told of a command that nd7 kills for its memory.
func (h *requests) endedCommand(largest, reason string) {
	h.recorder.Refused(auditlog.ND7, hint.Refusal{Action: policy.Action{Op: hint.OpGoOn, Service: largest}, Reason: reason})
	what := "the command that ran " + strconv.Quote(largest) + ": " + reason
	h.tellModel("nd7 has killed " + what + ". Do not repeat it as it was: use less memory, as with fewer parallel jobs, or tell the user.")
	if h.headless || h.plain {
		h.report.Printf("killed %s", what)
	}
}

// offerPort asks the user whether to open the port of a server inside, or else says how to.
func (h *requests) offerPort(port uint16) {
	request := approval.Request{Server: port, Grants: grant.Of(grant.Listen, strconv.Itoa(int(port)))}
	if e, ok := h.recorder.Explainer(); !ok || e.Meets(request) {
		return
	}
	note := ui.Notef("a server listens on port %d, which only the session reaches", port)
	if err := h.permits(request.Grants...); err != nil {
		note.Text += "; " + err.Error()
		h.tellModel("nd7: " + note.Text + ".")
	} else if answer := h.Submit(request); answer == approval.None {
		note.Text += "; to open it"
		note = note.Hint(request.Command(h.session.PID))
		h.tellModel("nd7: " + note.Text + ", the user can run: " + note.Hints[0])
	} else {
		return
	}
	if (h.headless || h.plain) && h.user == nil && !h.quiet {
		h.report.Print(note)
	}
}

// showMovedPorts gives the user and the model the address that takes the place of the one that a server has printed.
func (h *requests) showMovedPorts(notes []ui.Note) {
	for _, note := range notes {
		h.tellModel("nd7: for the user, " + h.report.Logged(note.Text).Text + ".")
		go h.user.tell(note.Text)
	}
}
