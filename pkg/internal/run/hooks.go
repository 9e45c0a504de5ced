package run

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
)

// serveHooks answers the agent's hook.
func (r *run) serveHooks() error {
	p, private := r.program, r.session.Backend.Mounts
	server := &hint.Server{
		Recorder: r.recorder, Session: r.session.PID, Temp: r.plan.Temp, TempIsOwn: r.plan.TempIsOwn(), NameOf: r.network.nameOf, SaveTrackings: r.guard.SaveTrackings,
		Requests: r.requests.Queue, Prompts: r.console.prompts, Routed: p.launch.Routed || p.agent == nil, Restartable: p.launch.Restart != nil,
		LimitsMemory: r.Limits.Memory > 0,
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
		if event := seam.Get().SettledEvent; event != "" && request.Event == agent.Event(event) {
			return agent.Response{Model: fmt.Sprint(r.checkpoints.Settled())}
		}
		r.journal.OnHook(request)
		notice := ""
		r.checkpoints.Activity().OnHook(request, func() {
			p.note(request.Conversation)
			r.saveConversation(request)
			r.guard.OnConversation(request.Conversation.ID)
			r.hasReadKeys() // A short conversation can end before the loop looks again.
			if p.launch.Hooked {
				notice = r.guard.OnHook(request, r.box.Busy())
			}
		})
		response := server.Respond(request)
		if request.Event == agent.AfterTool {
			response.Model = strings.TrimSpace(r.requests.takeNews() + "\n" + response.Model)
		}
		response.Model = r.asInside(response.Model)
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

// onCommand is told by the broker that a command has begun or ended.
// An agent's hook reports each command too, without the script that the agent wraps it in.
func (r *run) onCommand(c box.Command) {
	activity, hooked := r.checkpoints.Activity(), r.program.launch.Hooked
	r.work.report(c)
	if c.Ended {
		r.journal.Ended(c.Number, sig.ExitCode(c.Status))
		if !hooked {
			r.guard.AfterTool()
		}
		activity.CommandEnded(c.Number)
		return
	}
	text := r.program.unwrap(c.Text)
	activity.CommandBegan(c.Number, text, c.Dir, c.Began)
	r.journal.Began(c.Number, text)
	if !hooked {
		r.recorder.CommandBegins()
		r.guard.BeforeTool()
	}
}
