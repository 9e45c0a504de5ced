package e2e

import "testing"

func TestTheQuotedFormRewritesACommandOnlyForALiveGrant(t *testing.T) {
	w := newWorkspace(t)
	w.Write("event", `{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "echo 'a b'", "timeout": 5000}}`)
	const hook = "nd7 hook --rewrite quoted --exit /opt/nd7/libexec/nd7-exec < event"
	s := w.Start()
	s.Floor(hook).OK().Prints("")
	w.ND7("allow", w.Outside).OK()
	// The rest of the tool's input is repeated, and the decision is left to Claude Code.
	s.Floor(hook).OK().Prints(`{"hookSpecificOutput":{"hookEventName":"PreToolUse",` +
		`"updatedInput":{"command":"'/opt/nd7/libexec/nd7-exec' -c 'echo '\\''a b'\\'''","timeout":5000}}}` + "\n")
}
