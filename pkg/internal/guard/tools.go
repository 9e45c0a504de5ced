package guard

import "github.com/nd7-dev/nd7/pkg/internal/agent"

// toolCalls follows the agent's tool calls, in order to tell the session's changes from the user's.
// The zero value takes every change for the session's, which is right for a program that reports no calls.
type toolCalls struct {
	// reported is true once a hook has been heard, and commands are those that are running.
	reported bool
	commands agent.Calls[struct{}]
	// busy is true if a process of some command was alive at the last event. A session can forge events, and cannot hide that.
	busy bool
}

// idle reports whether no tool can have run since the last event.
func (c *toolCalls) idle() bool { return c.reported && c.commands.Len() == 0 }

// mayHaveWritten reports whether a change since the last event can be the session's.
func (c *toolCalls) mayHaveWritten() bool { return !c.idle() || c.busy }

// OnHook is told of each event that the agent's hook reports, and whether a process of some command is alive.
// It returns what AfterTool does.
func (g *Guard) OnHook(r agent.Request, busy bool) (notice string) {
	switch {
	case r.Event == agent.Allow, r.Event == agent.AfterBatch, r.Event == agent.AfterTurn:
		return ""
	case r.Event == agent.BeforeCommand && r.Writes: // A look now could take the change of an edit beside this one for the user's.
		return ""
	case r.Event == agent.AfterTool && r.Tool != agent.ReadTool:
		notice = g.AfterTool()
	default:
		g.BeforeTool()
	}
	g.loop.Do(func() {
		g.calls.busy = busy
		g.calls.reported = true
		switch {
		case len(g.calls.commands.Lapse(r)) > 0:
			g.repositories.look(false)
		case r.Event == agent.BeforeCommand && r.Tool == agent.ShellTool:
			g.calls.commands.Begin(r, struct{}{})
		case r.Event == agent.AfterTool && r.Tool == agent.ShellTool:
			g.calls.commands.End(r)
		}
	})
	return notice
}

// BeforeTool is called before a tool call or a command, and when the user gives the agent work.
func (g *Guard) BeforeTool() {
	g.loop.Do(func() {
		// Otherwise a command may be at work in a repository, which it will remove again. Only a hook waits for this.
		if g.calls.idle() {
			g.repositories.lookBeforeTool()
		}
		g.lookAtProject(g.calls.mayHaveWritten())
	})
}

// AfterTool is called after a tool call or a command. It asks for what that has had held, or returns a notice for the user that it cannot.
func (g *Guard) AfterTool() (notice string) {
	g.loop.Do(func() {
		g.copies.merge()
		if g.calls.reported {
			g.repositories.look(true)
		} else {
			g.repositories.lookSoon()
		}
		g.lookAtProject(true)
		g.agentDir.holdNew()
	})
	return g.Held.Ask()
}

// lookAtProject comes after a look at the repositories, whose search finds the subdirectories with an agent's files.
func (g *Guard) lookAtProject(byTool bool) {
	g.project.discover(g.policy, g.repositories.found.Named)
	g.project.look(byTool)
}
