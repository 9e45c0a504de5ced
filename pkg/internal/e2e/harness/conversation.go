package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// Conversation is the real Claude Code, driven through its stream-json
// protocol. The test is both the model and the user, who answers every prompt.
type Conversation struct {
	*Workspace
	PID string
	// Denies is true if the user refuses each prompt, and false if they approve it.
	Denies   bool
	api      *mockapi.API
	cmd      *exec.Cmd
	in       io.WriteCloser
	stderr   string
	messages chan streamMessage
	prompts  []string
}

// streamMessage is a line of Claude Code's output.
type streamMessage struct {
	Type      string
	RequestID string `json:"request_id"`
	Request   map[string]json.RawMessage
	Response  struct{ Error string }
}

// Reply is what followed from a message of the user's or a call of the model's.
type Reply struct {
	mockapi.Turn
	// Prompts has the JSON of each request for the user's permission.
	Prompts []string
}

// Converse starts a command that ends in `claude` and any of its arguments.
func (w *Workspace) Converse(api *mockapi.API, command ...string) *Conversation {
	w.T.Helper()
	protocol := []string{"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json", "--permission-prompt-tool", "stdio"}
	c := &Conversation{Workspace: w, api: api, messages: make(chan streamMessage)}
	// env looks the program up on the workspace's PATH.
	c.cmd = w.Cmd("/usr/bin/env", slices.Concat(command, protocol)...)
	stderr, err := os.CreateTemp(Work(fmt.Sprint(os.Getuid())), "stderr")
	w.Must(err)
	defer stderr.Close()
	c.stderr, c.cmd.Stderr = stderr.Name(), stderr
	c.in, err = c.cmd.StdinPipe()
	w.Must(err)
	out, err := c.cmd.StdoutPipe()
	w.Must(err)
	w.Must(c.cmd.Start())
	c.PID = fmt.Sprint(c.cmd.Process.Pid)
	go c.read(out)
	w.T.Cleanup(func() {
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait() // End has the exit code.
	})
	return c
}

func (c *Conversation) read(out io.Reader) {
	defer close(c.messages)
	for lines := json.NewDecoder(out); ; {
		var m streamMessage
		if lines.Decode(&m) != nil {
			return
		}
		select {
		case c.messages <- m:
		case <-c.T.Context().Done():
			return
		}
	}
}

func (c *Conversation) send(format string, args ...any) {
	c.T.Helper()
	_, err := fmt.Fprintf(c.in, format+"\n", args...)
	c.Must(err)
}

// await answers prompts until a message of the given type arrives, or, if that is "", until the model is asked.
func (c *Conversation) await(kind string) Reply {
	c.T.Helper()
	timeout := time.After(Timeout)
	for {
		select {
		case turn := <-c.api.Turns:
			if kind != "" {
				c.T.Fatalf("claude asked the model where a %s was due: %s", kind, turn.Text)
			}
			reply := Reply{Turn: turn, Prompts: c.prompts}
			c.prompts = nil
			return reply
		case m, open := <-c.messages:
			switch {
			case !open || m.Response.Error != "":
				c.T.Fatalf("claude failed: %s%s", m.Response.Error, c.Read(c.stderr))
			case m.Type == "control_request":
				c.answer(m)
			case m.Type == kind:
				return Reply{}
			}
		case <-timeout:
			c.T.Fatalf("claude did not answer: %s", c.Read(c.stderr))
		}
	}
}

func (c *Conversation) answer(m streamMessage) {
	c.T.Helper()
	prompt, err := json.Marshal(m.Request)
	c.Must(err)
	c.prompts = append(c.prompts, string(prompt))
	decision := fmt.Sprintf(`{"behavior":"allow","updatedInput":%s}`, m.Request["input"])
	if c.Denies {
		decision = `{"behavior":"deny","message":"the host says no"}`
	}
	c.send(`{"type":"control_response","response":{"subtype":"success","request_id":%q,"response":%s}}`, m.RequestID, decision)
}

func (c *Conversation) sendText(text string) {
	c.T.Helper()
	quoted, err := json.Marshal(text)
	c.Must(err)
	c.send(`{"type":"user","message":{"role":"user","content":%s}}`, quoted)
}

// Say sends a message of the user's, which starts a turn.
func (c *Conversation) Say(text string) Reply {
	c.T.Helper()
	c.sendText(text)
	return c.Next()
}

// Slash sends, between turns, a command that does not reach the model, such as /clear.
func (c *Conversation) Slash(command string) {
	c.T.Helper()
	c.sendText(command)
	c.await("result")
}

// Next waits until the model is asked.
func (c *Conversation) Next() Reply {
	c.T.Helper()
	return c.await("")
}

// Call answers as the model, and waits until the model is asked again.
func (c *Conversation) Call(call mockapi.Call) Reply {
	c.T.Helper()
	c.api.Calls <- call
	return c.Next()
}

// EndTurn answers as the model with no tool call.
func (c *Conversation) EndTurn() {
	c.T.Helper()
	c.api.Calls <- mockapi.Call{}
	c.await("result")
}

// SetMode changes the permission mode.
func (c *Conversation) SetMode(mode string) {
	c.T.Helper()
	c.send(`{"type":"control_request","request_id":%q,"request":{"subtype":"set_permission_mode","mode":%[1]q}}`, mode)
	c.await("control_response")
}

// Interrupt does what Esc does, and waits until the turn has ended.
func (c *Conversation) Interrupt() {
	c.T.Helper()
	c.send(`{"type":"control_request","request_id":"interrupt-%d","request":{"subtype":"interrupt"}}`, c.api.NextID())
	c.await("result")
}

// Signal sends a signal to the command.
func (c *Conversation) Signal(s os.Signal) {
	c.T.Helper()
	c.Must(c.cmd.Process.Signal(s))
}

// End ends the turn and the conversation, and waits for the command.
func (c *Conversation) End() Result {
	c.T.Helper()
	c.EndTurn()
	return c.Close()
}

// Close ends the conversation between turns, and waits for the command.
func (c *Conversation) Close() Result {
	c.T.Helper()
	c.Must(c.in.Close())
	for open := true; open; {
		_, open = <-c.messages
	}
	_ = c.cmd.Wait() // The result has the exit code.
	return Result{t: c.T, what: "claude", Err: c.Read(c.stderr), Code: c.cmd.ProcessState.ExitCode()}
}
