package harness

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// Agent is a real agent under nd7, with the test choosing the model's tool calls.
type Agent struct {
	*Workspace
	PID    string
	api    *mockapi.API
	cmd    *exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
	// earlier is the conversation before the last turn.
	earlier string
	// Opening is the text of the first request.
	Opening string
}

// StartAgent runs `nd7 run ARGS` until the agent asks for its first tool call.
func (w *Workspace) StartAgent(api *mockapi.API, args ...string) *Agent {
	w.T.Helper()
	return w.StartCommand(api, w.Cmd("nd7", append([]string{"run"}, args...)...))
}

// StartCommand is StartAgent for any command that starts an agent, with or without nd7.
func (w *Workspace) StartCommand(api *mockapi.API, cmd *exec.Cmd) *Agent {
	w.T.Helper()
	c := &Agent{Workspace: w, api: api, cmd: cmd, ended: make(chan struct{})}
	c.cmd.Stdout, c.cmd.Stderr = &c.output, &c.output
	w.Must(c.cmd.Start())
	c.PID = fmt.Sprint(c.cmd.Process.Pid)
	go func() {
		defer close(c.ended)
		_ = c.cmd.Wait() // End has the exit code
	}()
	w.T.Cleanup(func() {
		_ = c.cmd.Process.Kill()
		<-c.ended
	})
	c.Opening = c.next("the start").Out
	return c
}

func (c *Agent) next(what string) Result {
	c.T.Helper()
	select {
	case turn := <-c.api.Turns:
		c.earlier = turn.Earlier
		r := Result{t: c.T, what: what, Out: turn.Text}
		if turn.Failed {
			r.Code = 1
		}
		return r
	case <-c.ended:
		c.T.Fatalf("the agent ended at %s:\n%s", what, &c.output)
	case <-time.After(Timeout):
		c.T.Fatalf("the agent did not answer %s", what)
	}
	return Result{}
}

// Call has the agent run a tool. Out is all that the model is then told.
func (c *Agent) Call(tool string, input mockapi.Input) Result {
	c.T.Helper()
	c.api.Calls <- mockapi.Call{Tool: tool, Input: input}
	return c.next(fmt.Sprint(tool, input))
}

// Bash calls the agent's shell tool. Each scripted API takes the name Bash for that.
func (c *Agent) Bash(command string) Result {
	c.T.Helper()
	return c.Call("Bash", mockapi.Input{Command: command})
}

// End ends the conversation and waits for nd7.
func (c *Agent) End() Result {
	close(c.api.Calls)
	for {
		select {
		case <-c.api.Turns:
		case <-c.ended:
			return Result{t: c.T, what: "nd7 run", Out: c.output.String(), Code: c.cmd.ProcessState.ExitCode()}
		}
	}
}

// Conversation returns all that the agent has sent the model, if no tool has been called yet.
func (c *Agent) Conversation() Result {
	return Result{t: c.T, what: "the conversation", Out: c.earlier + c.Opening}
}

// Resumed waits for the first turn after a restart, and returns the whole conversation. The old process may have asked the model once more.
func (c *Agent) Resumed() Result {
	c.T.Helper()
	for {
		if turn := c.next("the restart"); strings.Contains(turn.Out, "has restarted you") {
			turn.Out = c.earlier + turn.Out
			return turn
		}
	}
}

// ServeAPI serves a scripted API on loopback until the test ends, and returns its URL.
func (w *Workspace) ServeAPI(api http.Handler) string {
	server := httptest.NewServer(api)
	w.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}
