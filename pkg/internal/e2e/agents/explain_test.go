package agents

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestClaudeIsToldWhatWasRefused(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Need("curl")
		c := w.StartClaude(api, []string{"--network", "filter"}, allowAllTools...)
		if !strings.Contains(c.Opening, "You run inside nd7") || !strings.Contains(c.Opening, "--session "+c.PID) {
			w.T.Errorf("the model was not told of the boundary")
		}
		write := "nd7 allow --write " + w.Outside + " --session " + c.PID
		c.Bash("echo 1 > ~/outside/a").Refused().Says("Do not work round", write)
		w.RunSuggestion(c.Bash("touch ~/outside/a; true").OK().Says(write))
		c.Bash("touch ~/outside/a").OK().Lacks("nd7 refused")
		c.Call("Write", mockapi.Input{Path: w.Path("~/outside/b"), Content: "x"}).Refused().Says("nd7 allow --restart --write " + w.Outside)
		c.Bash("curl -sS https://refused.example").Refused().Says("nd7 allow --host refused.example --session " + c.PID)

		// These errors do not come from the sandbox.
		w.Sh("touch ~/outside/locked locked && chmod 0 ~/outside/locked locked").OK()
		c.Bash("cat locked ~/outside/locked; ./locked; cat ~/missing").Exits(1).Says("ermission denied").Lacks("nd7 refused")
		c.Bash("echo \"touch: $PWD/a: Read-only file system\"; echo \"touch: $PWD/a: Operation not permitted\"").OK().Lacks("nd7 refused")

		hint := regexp.MustCompile(`(?s)cat: .*--session`).FindString
		there := hint(c.Bash("cat ~/.ssh/id_ed25519").Hidden(w.Path("~/.ssh/id_ed25519")).Says("--preset git-ssh").Lacks("--read").Out)
		if absent := hint(c.Bash("cat ~/.ssh/id_absent00").Out); strings.ReplaceAll(absent, "id_absent00", "id_ed25519") != there {
			w.T.Errorf("a key that exists gave %q, and one that does not %q", there, absent)
		}
		c.Bash("cat ~/.aws/credentials").Hidden(w.Path("~/.aws/credentials")).Says("does not say whether it exists").Lacks("nd7 allow")
		c.End().OK().Says("refused most often", "nd7 allow --save --host refused.example").Lacks("--save --write", "--read")
		w.ND7("log").OK().Says("inside command #1 echo 1 > ~/outside/a", "inside refused write "+w.Outside, "proxy  refused connect to refused.example:443")
	})
}

func TestClaudeCanKeepItsPrompts(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.nd7/config.yaml", "claude: {prompts: true}\n")
	api := w.UseClaude(harness.ClaudeVersions[0])
	// With -p nobody can answer a prompt, so a command that needs one is refused.
	c := w.StartHeadless(api, nil, "--allowedTools", "Bash(touch:*)")
	c.Bash("touch a").OK()
	c.Bash("python3 -c 'open(\"b\", \"w\")'").Exits(1).Says("requires approval")
	w.Absent("b")
	c.End().OK()

	c = w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, `--settings={"permissions": {"additionalDirectories": ["`+w.Outside+`"]}}`)
	c.Bash("touch ~/outside/a").Refused()
	w.ND7("allow", w.Outside).OK()
	c.Bash("touch ~/outside/a").OK()
	c.End().OK()
}
