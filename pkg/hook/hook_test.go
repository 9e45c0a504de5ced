package hook

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

func answer(t *testing.T, r Router, input string) *Answer {
	t.Helper()
	e, err := ReadEvent(strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	return r.Answer(e)
}

func TestAnswerRepeatsTheWholeInput(t *testing.T) {
	r := Router{Exit: "/x/nd7-exec", Form: Quoted}
	got, _ := json.Marshal(answer(t, r, `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"it's","timeout":12345678901234567890,"new":[1]}}`))
	want := `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow",` +
		`"permissionDecisionReason":"nd7: the command runs under this session's sandbox policy",` +
		`"updatedInput":{"command":"'/x/nd7-exec' -c 'it'\\''s'","new":[1],"timeout":12345678901234567890}}}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for _, silent := range []string{
		`{"hook_event_name":"PreToolUse","permission_mode":"plan","tool_name":"Bash","tool_input":{"command":"ls"}}`,
		`{"hook_event_name":"PreToolUse","tool_name":"mcp__x","tool_input":{"command":"ls"}}`,
		`{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":1}}`,
		`{"hook_event_name":"PreToolUse","tool_name":"Bash"}`, `null`,
	} {
		if a := answer(t, r, silent); a != nil {
			t.Errorf("%s was answered: %+v", silent, a)
		}
	}
}

func TestARoutedCommandIsLeftAlone(t *testing.T) {
	r := Router{Exit: "/it's/nd7-exec", Form: Quoted}
	for _, command := range []string{"ls", "a 'b'\nc", r.call() + "'a'; b 'c'"} {
		routed := r.Route(command)
		if original, _ := r.Original(routed); routed == command || r.Route(routed) != routed || original != command {
			t.Errorf("%q became %q, then %q", command, routed, r.Route(routed))
		}
	}
}

// The exit here is a script that marks the shell it starts.
func TestRoutedCommandsGiveTheSameBytes(t *testing.T) {
	const command = "cat <<'END'\n$HOME ! `x` \\n 'a' \"b\"\nEND\nprintf '%s\\n' \"it's $((1+1))!\" \"$MARK\"; exit 3"
	for _, shell := range []string{"bash", "zsh", "dash"} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil && os.Getenv("CI") == "" {
				t.Skip("it needs", shell)
			}
			exit := filepath.Join(t.TempDir(), "it's $exit")
			if err := os.WriteFile(exit, []byte("#!/bin/sh\nMARK=routed exec "+shell+` "$@"`), 0o700); err != nil {
				t.Fatal(err)
			}
			run := func(command, mark string) string {
				cmd := exec.Command(shell, "-c", "eval "+shellword.Quote(command))
				cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "MARK=" + mark}
				out, err := cmd.CombinedOutput()
				if cmd.ProcessState.ExitCode() != 3 {
					t.Errorf("%v: %s", err, out)
				}
				return string(out)
			}
			want := run(command, "routed")
			if got := run(Router{Exit: exit, Form: Quoted}.Route(command), ""); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestSettingsKeepTheUsers(t *testing.T) {
	events := []Subscription{{PreToolUse, "Bash"}}
	got, err := Settings([]byte(`{"model":"m","sandbox":{"enabled":true,"x":1},"hooks":{"Stop":[1],"PreToolUse":[2]}}`), []string{"/a b/nd7", "hook"}, events)
	want := `{"hooks":{"PreToolUse":[2,{"matcher":"Bash","hooks":[{"type":"command","command":"/a b/nd7","args":["hook"]}]}],"Stop":[1]},` +
		`"model":"m","sandbox":{"enabled":false,"x":1}}`
	if string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
	for _, bad := range []string{`{`, `[]`, `{"hooks":[]}`, `{"hooks":{"PreToolUse":{}}}`, `{"sandbox":true}`} {
		if _, err := Settings([]byte(bad), []string{"nd7"}, events); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"echo 'a'\\''\nb","timeout":1}}`)
	f.Add(`{"hooks":{"PreToolUse":[{"matcher":"x"}]},"sandbox":{"enabled":true}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if merged, err := Settings([]byte(text), []string{"/nd7"}, []Subscription{{Event: PreToolUse}}); err == nil && (!json.Valid(merged) || !strings.Contains(string(merged), `"/nd7"`)) {
			t.Errorf("%q became %s", text, merged)
		}
		event, err := ReadEvent(strings.NewReader(text))
		r := Router{Exit: "/it's/nd7-exec", Form: Quoted}
		if answer := r.Answer(event); err == nil && answer != nil {
			want, _ := r.Original(event.Field("command"))
			if got, routed := r.Original(Event{Input: answer.Output.Input}.Field("command")); !routed || got != want {
				t.Errorf("%q became %q", want, got)
			}
		}
	})
}
