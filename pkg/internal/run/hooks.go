package run

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// serveHooks answers the agent's hook.
func (r *run) serveHooks() error {
	p, private := r.program, r.session.Backend.Mounts
	server := &hint.Server{
		Recorder: r.recorder, Session: r.session.PID, Temp: r.plan.Temp, TempIsOwn: r.plan.TempIsOwn(), NameOf: r.network.nameOf, SaveTrackings: r.guard.SaveTrackings,
		Requests: r.requests.Queue, Prompts: r.console.prompts, Routed: p.launch.Routed || p.agent == nil, Restartable: p.launch.Restart != nil,
	}
	if dir := r.plan.AgentDir; dir != nil {
		server.AgentDir = dir.Moved
	}
	r.requests.hooks = server
	if !private {
		p.Env = p.Env.With(agent.SocketVariable, filepath.Join(r.shared.Inside, agent.HookSocket))
	}
	if p.agent != nil {
		server.Boundary = r.summary()
		server.Warnings = r.console.takeWarnings
	}
	l, err := channel.Serve(filepath.Join(r.shared.Outside, agent.HookSocket), func(pid int, request agent.Request) agent.Response {
		// Without a mount namespace, other sessions can reach the socket too.
		if !private && !proc.Descends(pid, server.Session) {
			return agent.Response{}
		}
		p.note(request.Conversation)
		r.guard.OnConversation(request.Conversation.ID)
		r.hasReadKeys() // A short conversation can end before the loop looks again.
		notice := ""
		if p.launch.Hooked {
			notice = r.guard.OnHook(request, r.box.Busy())
		}
		r.checkpoints.Observe(request)
		response := server.Respond(request)
		response.User = strings.TrimSpace(response.User + "\n" + notice)
		response.Approve = request.Event == agent.BeforeCommand && p.launch.Approves != nil && p.launch.Approves()
		return response
	})
	if err != nil {
		return fmt.Errorf("cannot listen for the hook: %w", err)
	}
	r.atEnd(func() { _ = l.Close() })
	return nil
}
