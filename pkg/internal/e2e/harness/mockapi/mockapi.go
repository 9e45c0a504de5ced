// Package mockapi is as much of the Messages API as the agent needs, with a
// test choosing each of the model's tool calls.
package mockapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
)

// Input is the input of the tools that the tests call.
type Input struct {
	Command    string `json:"command,omitempty"`
	Timeout    int    `json:"timeout,omitempty"`
	Background bool   `json:"run_in_background,omitempty"`
	Path       string `json:"file_path,omitempty"`
	Content    string `json:"content,omitempty"`
	Old        string `json:"old_string,omitempty"`
	New        string `json:"new_string,omitempty"`
	TaskID     string `json:"task_id,omitempty"`
	// Pattern and Dir are for the tools that search.
	Pattern string `json:"pattern,omitempty"`
	Dir     string `json:"path,omitempty"`
	// URL is for WebFetch, with Prompt.
	URL string `json:"url,omitempty"`
	// Shell is for Codex, whose model can choose one.
	Shell string `json:"shell,omitempty"`
	// Prompt and Description are for the tool that starts a subagent.
	Prompt      string `json:"prompt,omitempty"`
	Description string `json:"description,omitempty"`
}

// Call is a tool call. With no Tool, the model ends its turn.
type Call struct {
	Tool  string
	Input Input
}

// Turn is all that the client has added since the model last spoke.
type Turn struct {
	Text   string
	Failed bool
	// Images counts the images that come with the text.
	Images int
	// Earlier is the rest of the conversation that the client has sent.
	Earlier string
}

// API gives each turn to Turns and answers with the next of Calls. Once Calls
// is closed it ends the conversation.
type API struct {
	Turns chan Turn
	Calls chan Call
	ids   atomic.Int64
}

// New returns an API.
func New() *API { return &API{Turns: make(chan Turn, 1), Calls: make(chan Call)} }

type request struct {
	Tools    []json.RawMessage
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
}

// add takes content, which is text or a list of blocks that have content in turn.
func (t *Turn) add(content json.RawMessage) {
	var text string
	var blocks []struct {
		Type, Text string
		Content    json.RawMessage
		IsError    bool `json:"is_error"`
	}
	if json.Unmarshal(content, &text) == nil {
		t.Text += text + "\n"
	} else if json.Unmarshal(content, &blocks) == nil {
		for _, b := range blocks {
			t.Text, t.Failed = t.Text+b.Text, t.Failed || b.IsError
			if b.Type == "image" {
				t.Images++
			}
			t.add(b.Content)
		}
	}
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req request
	if !strings.HasSuffix(r.URL.Path, "/v1/messages") || json.NewDecoder(r.Body).Decode(&req) != nil {
		http.NotFound(w, r)
		return
	}
	var call Call
	if len(req.Tools) > 0 { // a request without tools is one of the client's own, such as for a title
		var turn Turn
		for _, m := range req.Messages {
			turn.add(m.Content)
			if m.Role == "assistant" {
				turn = Turn{Earlier: turn.Earlier + turn.Text}
			}
		}
		call = a.Exchange(r.Context(), turn)
	}
	a.reply(w, call)
}

// Exchange gives a turn to the test and returns the test's answer. A server for another protocol calls it too.
func (a *API) Exchange(ctx context.Context, turn Turn) (call Call) {
	select {
	case a.Turns <- turn:
	case <-ctx.Done():
	}
	select {
	case call = <-a.Calls:
	case <-ctx.Done():
	}
	return call
}

// NextID returns a number that no earlier reply has had.
func (a *API) NextID() int64 { return a.ids.Add(1) }

func (a *API) reply(w http.ResponseWriter, call Call) {
	id := a.NextID()
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`, "end_turn"
	if call.Tool != "" {
		input, _ := json.Marshal(call.Input)
		quoted, _ := json.Marshal(string(input))
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, id, call.Tool)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quoted), "tool_use"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range [][2]string{
		{"message_start", fmt.Sprintf(`,"message":{"id":"msg_%d","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, id)},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}`},
		{"message_stop", ""},
	} {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", e[0], e[1])
	}
}
