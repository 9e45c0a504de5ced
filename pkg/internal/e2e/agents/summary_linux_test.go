package agents

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// lastLine returns the line above the shell's prompt.
func (c agentScreen) lastLine() string {
	lines := strings.Split(strings.TrimSpace(c.Screen()), "\n")
	return strings.TrimSpace(lines[max(0, len(lines)-2)])
}

func TestTheSummaryEndsWithTheLineThatResumes(t *testing.T) {
	for _, flag := range []string{"--undo", "'--ask=false'"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorkspace(t)
			c := onScreen(w, w.UseClaude(harness.ClaudeVersions[0]), "nd7 run "+flag+" claude --permission-mode default first-message")
			c.bash("touch made")
			c.told()
			c.endTurn()
			c.Submit("/exit", c.AtPrompt)
			id := regexp.MustCompile(`(?m)^claude --resume (\S+)`).FindStringSubmatch(c.Screen())
			if id == nil || c.lastLine() != "nd7 run "+flag+" claude --resume "+id[1] {
				t.Fatalf("the last line is %q, and Claude Code's own has %q", c.lastLine(), id)
			}

			c.Enter(c.lastLine() + " second-message")
			if turn := c.told("second-message"); !strings.Contains(turn.Earlier, "first-message") {
				t.Errorf("the conversation was not resumed: %q", turn.Earlier)
			}
			w.ND7("allow", w.Outside).OK()
			c.endTurn()
			c.Submit("/exit", c.AtPrompt)
			if want := "nd7 run " + flag + " --write " + w.Outside + " claude --resume " + id[1]; c.lastLine() != want {
				t.Errorf("the last line is %q, want %q", c.lastLine(), want)
			}
		})
	}
}

func TestHeadlessAndQuietRunsOfferNoResume(t *testing.T) {
	w := newWorkspace(t)
	c := onScreen(w, w.UseClaude(harness.ClaudeVersions[0]), "nd7 run claude -p go")
	c.bash("sleep 1")
	c.told()
	c.api.Calls <- mockapi.Call{}
	w.Eventually("the run has ended", c.AtPrompt)
	c.ExpectNo("resume")

	c.Enter("nd7 run --quiet claude --permission-mode default go")
	c.turn()
	c.endTurn()
	c.Submit("/exit", c.AtPrompt)
	c.ExpectNo("under nd7")
}

func TestGeminiOffersAResumeOnlyWhenInteractive(t *testing.T) {
	w := newWorkspace(t)
	api, _ := w.UseGemini()
	c := agentScreen{w, w.OnTmux(130, 40), api}
	c.Enter("nd7 run gemini --skip-trust -p go")
	c.turn()
	c.bash("sleep 1")
	c.turn()
	api.Calls <- mockapi.Call{}
	w.Eventually("the run has ended", c.AtPrompt)
	c.ExpectNo("under nd7")

	c.Enter("nd7 run gemini --skip-trust -i go")
	c.turn()
	api.Calls <- mockapi.Call{}
	c.Expect("Type your message")
	c.Submit("/quit", c.AtPrompt)
	if line := c.lastLine(); !strings.HasPrefix(line, "nd7 run gemini --skip-trust --resume ") {
		t.Errorf("the last line is %q", line)
	}
}
