package mockapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// Gemini serves an API as the Gemini API. The tool Bash is Gemini CLI's shell tool.
type Gemini struct{ *API }

func (a Gemini) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req struct {
		SystemInstruction json.RawMessage
		Contents          []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionResponse json.RawMessage
			}
		}
	}
	if !strings.HasSuffix(r.URL.Path, ":streamGenerateContent") || json.NewDecoder(r.Body).Decode(&req) != nil {
		http.NotFound(w, r)
		return
	}
	var turn Turn
	for _, content := range req.Contents {
		for _, part := range content.Parts {
			turn.Text += part.Text + string(part.FunctionResponse) + "\n"
		}
		if content.Role == "model" {
			turn = Turn{Earlier: turn.Earlier + turn.Text}
		}
	}
	turn.Earlier += string(req.SystemInstruction)
	call := a.Exchange(r.Context(), turn)
	part := map[string]any{"text": "done"}
	if call.Tool != "" {
		name := strings.Replace(call.Tool, "Bash", "run_shell_command", 1)
		part = map[string]any{"functionCall": map[string]any{"name": name, "args": call.Input}}
	}
	data, _ := json.Marshal(part)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}]}`+"\n\n", data)
}
