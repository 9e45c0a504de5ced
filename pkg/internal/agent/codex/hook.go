package codex

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// hookTimeout is Codex's default, in seconds, and covers agent.HookTimeout.
const hookTimeout = 600

// timeout returns that of an event's hook, by its key. Codex lowers a longer one for an interruption, which changes the hook's hash.
func timeout(key string) int {
	if key == "interrupt" {
		return 3
	}
	return hookTimeout
}

// The events at the end of a turn.
const stop, interrupt agent.Event = "Stop", "Interrupt"

// subscriptions are the events that the hook answers. Each has a second name in the keys of Codex's trust records.
var subscriptions = []struct {
	event agent.Event
	key   string
}{
	{agent.SessionStart, "session_start"},
	{agent.UserPrompt, "user_prompt_submit"},
	{agent.BeforeCommand, "pre_tool_use"},
	{agent.AfterTool, "post_tool_use"},
	{stop, "stop"},
	{interrupt, "interrupt"},
}

// hooksRun is false if the user has switched hooks off, or has passed some with -c, which nd7's would replace.
func (i invocation) hooksRun() bool {
	passed := slices.ContainsFunc(i.Args.Values("-c", "--config"), func(setting string) bool { return strings.HasPrefix(strings.TrimSpace(setting), "hooks") })
	off := i.config.Features.Hooks != nil && !*i.config.Features.Hooks && !slices.Contains(i.Args.Values("--enable"), "hooks")
	return !passed && !off && !slices.Contains(i.Args.Values("--disable"), "hooks")
}

// movedTrust returns the user's decisions about the hooks in Codex's directory, for the path that it has in the session.
func (i invocation) movedTrust(s agent.Session) (trusted []string) {
	moved := s.Env.Get(i.Spec.DirVariable)
	if moved == i.Env.Get(i.Spec.DirVariable) {
		return nil
	}
	// Codex follows the symlinks in the variable, and not those in the usual path.
	dir := i.Files.Dir
	if i.Env.Get(i.Spec.DirVariable) != "" {
		dir = i.Resolve(dir)
	}
	for _, key := range slices.Sorted(maps.Keys(i.config.Hooks.State)) {
		if rest, ok := strings.CutPrefix(key, dir+"/"); ok {
			state := i.config.Hooks.State[key]
			trusted = append(trusted, fmt.Sprintf("%s={trusted_hash=%s,enabled=%t}", tomlString(moved+"/"+rest), tomlString(state.Hash), state.Enabled == nil || *state.Enabled))
		}
	}
	return trusted
}

// hookSettings returns the settings that add nd7's hook, and the entries of hooks.state that trust it and no other.
func hookSettings(command string) (settings, trusted []string) {
	for _, s := range subscriptions {
		settings = append(settings, fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d}]}]`, s.event, tomlString(command), timeout(s.key)))
		trusted = append(trusted, fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={trusted_hash=%q}`, s.key, trustHash(s.key, command)))
	}
	return settings, trusted
}

// trustHash returns the hash by which Codex knows a hook: that of its compact JSON with sorted keys.
func trustHash(event, command string) string {
	handler := map[string]any{"type": "command", "command": command, "timeout": timeout(event), "async": false}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(agent.EncodeJSON(map[string]any{"event_name": event, "hooks": []any{handler}})))
}

// answerEvent never approves or changes a tool call.
func answerEvent(e hook.Event, o agent.HookOptions) *hook.Answer {
	r := request(e)
	if r.Event == agent.BeforeCommand && !r.MayWrite() {
		return nil
	}
	if response := o.Ask(r); response.Model != "" {
		return &hook.Answer{Message: response.User, Output: hook.Output{Event: e.Name, Context: response.Model}}
	}
	return nil
}

func request(e hook.Event) agent.Request {
	r := agent.Request{Event: agent.Event(e.Name), Tool: agent.OtherTool, Name: e.Tool, Dir: e.Dir, Conversation: agent.Conversation{ID: e.SessionID}}
	r.CallID, r.Supersedes = e.CallID, true // A command goes on after its time is up.
	r.Writes = e.Tool == "apply_patch" || strings.HasPrefix(e.Tool, "mcp__")
	if r.Event == stop || r.Event == interrupt {
		r.Event, r.Interrupted = agent.AfterTurn, r.Event == interrupt
	}
	_ = json.Unmarshal(e.Response, &r.Output) // A response of another shape has no output.
	text := e.Field("command")
	switch e.Tool {
	case "Bash":
		r.Tool = agent.ShellTool
		r.Text = text
	case "apply_patch":
		r.Files = agent.PatchedFiles(text)
		r.File = cmp.Or(r.Files...)
		if r.File != "" && !filepath.IsAbs(r.File) {
			r.File = filepath.Join(e.Dir, r.File)
		}
	}
	return r
}
