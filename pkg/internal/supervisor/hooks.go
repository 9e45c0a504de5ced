package supervisor

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// serveHooks answers the agent's hook.
func (r *run) serveHooks(shared agent.SharedDir) error {
	server := &denial.Server{
		Recorder: r.recorder, Session: r.record.PID, Temp: r.Temp, NameOf: r.nameOf,
		Requests: r.requests, Prompts: r.relay != nil, Routed: r.record.Routed || r.agent == nil, Restartable: r.record.Restartable,
	}
	r.hooks = server
	if !r.backend.Mounts {
		r.Env = r.Env.With(agent.SocketVariable, filepath.Join(shared.Inside, agent.HookSocket))
	}
	if r.agent != nil {
		server.Boundary = r.summary()
		server.Warnings = r.takeWarnings
	}
	l, err := channel.Serve(filepath.Join(shared.Outside, agent.HookSocket), func(pid int, request agent.Request) agent.Response {
		// Without a mount namespace, other sessions can reach the socket too.
		if !r.backend.Mounts && !proc.Descends(pid, server.Session) {
			return agent.Response{}
		}
		r.restarter.note(request.Conversation)
		r.checkpoints.observe(request)
		response := server.Respond(request)
		response.Approve = request.Event == agent.BeforeCommand && r.launch.Approves != nil && r.launch.Approves()
		return response
	})
	if err != nil {
		return fmt.Errorf("cannot listen for the hook: %w", err)
	}
	r.atEnd(func() { _ = l.Close() })
	return nil
}

// nameOf returns the name that the session's DNS gave an address to, or else the address.
func (r *run) nameOf(host string) string {
	addr, err := netip.ParseAddr(host)
	if err != nil || r.private == nil {
		return host
	}
	return cmp.Or(r.private.NameOf(addr), host)
}

// takeWarnings returns the start-up warnings the first time, for the agent to show on its own screen.
func (r *run) takeWarnings() string {
	var text strings.Builder
	if unseen := r.unseen.Swap(nil); unseen != nil {
		ui.Printer{W: &text}.Print(*unseen...)
	}
	return strings.TrimSpace(text.String())
}
