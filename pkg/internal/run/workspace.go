package run

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Conversations keeps the ID of each agent's conversation in a workspace, from one session to the next.
type Conversations interface {
	Conversation(agent string) string
	SetConversation(agent, id string) error
}

// prepareAgent reads an agent's command line. In a workspace, that goes on with the workspace's own conversation.
func prepareAgent(o *Options, spec *agent.Spec) (*agent.Invocation, error) {
	typed, err := spec.Prepare(o.Host.AgentHost(), o.Args, o.AgentSettings(spec))
	if err != nil || o.Conversations == nil {
		return typed, err
	}
	running, _ := o.Host.Store.List() // A record that cannot be read is of no session that works.
	taken := slices.ContainsFunc(running, func(r *session.Record) bool {
		return r.Agent == spec.Name && r.Policy.Workspace != nil && r.Policy.Workspace.Dir == o.Host.Workspace.Dir
	})
	return spec.Prepare(typed.Host, typed.ContinueArgs(o.Conversations.Conversation(spec.Name), taken), typed.Settings)
}

// saveConversation does not wait for the session's end, since nd7 may be killed.
// At its start a conversation is empty, and must not take the place of one that can be resumed.
func (r *run) saveConversation(request agent.Request) {
	id := request.Conversation.ID
	if r.Conversations == nil || r.program.agent == nil || id == "" || request.Event == agent.SessionStart {
		return
	}
	if name := r.program.agent.Spec.Name; id != r.Conversations.Conversation(name) {
		if err := r.Conversations.SetConversation(name, id); err != nil {
			_ = r.report.Logged(fmt.Sprintf("the workspace's next session will not go on with this conversation: %v", err))
		}
	}
}

// workspaceLine is the summary's line on the workspace, or "".
func (r *run) workspaceLine() string {
	p := &r.plan.Policy
	w := p.Workspace
	switch {
	case w == nil:
		return ""
	case p.Inside(w.Dir) == w.Origin:
		return fmt.Sprintf("this is the workspace %s, a private copy that the session sees in place of %s", w.Name, ui.Tilde(w.Origin, r.Host.Home))
	}
	return fmt.Sprintf("this is the workspace %s, a private copy of %s, at %s", w.Name, ui.Tilde(w.Origin, r.Host.Home), w.Dir)
}

// printWorkspaceCommands says how the work gets to the project.
func (r *run) printWorkspaceCommands() {
	if w := r.Host.Workspace; w != nil && !r.Quiet {
		note := ui.Notef("the work is in the workspace %s; to review it, and to bring it to the project, run", w.Name)
		r.report.Print(note.Hint(shellword.Join("nd7", "workspace", "diff", w.Name), shellword.Join("nd7", "workspace", "apply", w.Name)))
	}
}

// asInside returns a text for the model, with the paths in the workspace as the session knows them.
func (r *run) asInside(text string) string {
	w := r.Host.Workspace
	if w == nil {
		return text
	}
	// A match has the whole last name, since another workspace's may begin with it.
	return regexp.MustCompile(regexp.QuoteMeta(w.Dir)+`([\w.-]*\w)?`).ReplaceAllStringFunc(text, r.plan.Policy.Inside)
}
