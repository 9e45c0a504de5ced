package registry

import (
	"strings"
	"testing"
)

// going has what some arguments become in a workspace that has a conversation, and in one whose conversation has gone.
type going struct{ typed, saved, gone string }

var goings = map[string][]going{
	"claude": {
		{"", "--resume ID", ""},
		{"-p more --model m", "--resume ID -p more --model m", "-p more --model m"},
		{"--continue --fork-session", "--resume ID --fork-session", "--fork-session"},
		{"--tools Read -c more", "--resume ID more --tools Read", "more --tools Read"},
		{"--resume other", "--resume other", "--resume other"},
		{"-w tree", "-w tree", "-w tree"},
		{"mcp list", "mcp list", "mcp list"},
	},
	"codex": {
		{"-m m more", "-m m resume ID more", "-m m more"},
		{"exec more --json -i a.png", "exec --json resume ID more -i a.png", "exec more --json -i a.png"},
		{"exec resume --last more", "exec resume ID more", "exec more"},
		{"resume other", "resume other", "resume other"},
		{"login", "login", "login"},
	},
	"copilot": {
		{"-p more", "-p more --resume=ID", "-p more"},
		{"--continue", "--resume=ID", ""},
		{"--resume=other", "--resume=other", "--resume=other"},
		{"login", "login", "login"},
	},
	"opencode": {
		{"run -c more", "run --session ID more", "run more"},
		{"run more", "run more", "run more"},
	},
	"gemini": {{"-p more", "-p more", "-p more"}},
}

func TestAWorkspaceGoesOnWithItsConversation(t *testing.T) {
	each(t, func(t *trial) {
		check := func(typed, id string, taken bool, want string) {
			t.Helper()
			args := t.prepare(typed).ContinueArgs(id, taken)[1:]
			if got := strings.ReplaceAll(strings.Join(args, " "), t.id, "ID"); got != want {
				t.Errorf("%q with the ID %q becomes %q, want %q", typed, id, got, want)
			}
		}
		i, _ := t.converse("")
		t.write(i.Files.Dir, "sessions/2026/01/02/rollout-1-"+t.id+".jsonl", "") // Codex restarts without one.
		for _, g := range goings[t.spec.Name] {
			check(g.typed, t.id, false, g.saved)
			for _, id := range []string{"", "--yolo", strings.Replace(uuid, "0", "f", 1)} {
				check(g.typed, id, false, g.gone)
			}
			// A second session in the workspace gets the conversation only by asking for the last one.
			if g.gone == g.typed {
				check(g.typed, t.id, true, g.typed)
			} else {
				check(g.typed, t.id, true, g.saved)
			}
		}
	})
}
