package agents

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

const notArriving = "not arriving at nd7-exec"

// With these flags Claude Code prints what it would show on its screen.
var showScreen = []string{"--output-format", "stream-json", "--verbose"}

func TestUnroutedCommandsAreReportedOnce(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		// This Claude Code never sees nd7's choice of shell, as when managed settings override it.
		wrapper := w.Write("~/wrapper", "#!/bin/bash\nunset CLAUDE_CODE_SHELL\nexec claude \"${@//CLAUDE_CODE_SHELL/IGNORED}\"\n")
		w.Must(os.Chmod(wrapper, 0o755))
		command := []string{"--agent", "claude", wrapper, "--allowedTools", "Bash", "-p", "go"}
		c := w.StartAgent(api, append(command, showScreen...)...)
		w.ND7("allow", w.Outside).OK()
		c.Bash("touch ~/outside/a").Refused().Says(notArriving, "claude.rewrite")
		c.Bash("touch inside").OK().Lacks(notArriving)
		c.End().OK().Says(notArriving)

		w.Write(harness.ConfigFile, "claude: {rewrite: quoted}")
		c = w.StartAgent(w.UseClaude(harness.ClaudeVersions[0]), command...)
		w.ND7("allow", w.Outside).OK()
		c.Bash("touch ~/outside/a").OK()
		c.End().OK()
	})
}

func TestRoutedCommandsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"default", "plan"} {
		t.Run(mode, func(t *testing.T) {
			eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
				c := w.StartClaude(api, nil, "--permission-mode", mode, "--disallowedTools", "Bash(mv:*)")
				c.Bash("mv a b").Exits(1).Lacks(notArriving)
				c.Call("Bash", mockapi.Input{Command: "ls", Background: true}).OK().Lacks(notArriving)
				c.Bash("ls absent").Exits(1).Lacks(notArriving)
				if mode == "default" {
					c.Bash(`find "${CLAUDE_CODE_TMPDIR:-/tmp}"/.nd7-* -delete`).OK().Lacks(notArriving)
				}
				c.Bash("ls").OK().Lacks(notArriving)
				c.End().OK()
			})
		})
	}
}

func TestPromptsFlagLeavesTheDecisionToClaude(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		c := w.StartHeadless(api, []string{"--prompts"}, "--permission-mode", "default", "--allowedTools", "Bash(sh:*)")
		w.ND7("allow", w.Outside).OK()
		c.Bash("ls").OK()
		c.Bash("touch unapproved").Exits(1).Lacks(notArriving)
		w.Absent("unapproved")
		c.Bash("sh -c 'touch ~/outside/a'").OK()
		c.End().OK().Says("nd7 run --prompts ")
	})
}

func TestAddDirIsWritable(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		dirs := []string{w.Mkdir("~/a"), w.Mkdir("~/b"), w.Mkdir("~/c")}
		c := w.StartClaude(api, nil, "--allowedTools", "Write", "--add-dir", dirs[0], w.Path("~/absent"), w.Path("~/.ssh"), "../b", "--add-dir="+dirs[2])
		for _, dir := range dirs {
			c.Call("Write", mockapi.Input{Path: dir + "/file", Content: "x"}).OK()
			w.Holds(dir+"/file", "x")
		}
		c.Bash("touch ~/outside/a").Refused()
		c.Bash("cat ~/.ssh/id_ed25519").Hidden(w.Path("~/.ssh/id_ed25519"))
		c.End().OK().Says("is not a directory", ".ssh stays hidden")

		w.Must(os.Symlink(w.Outside, w.Path("link")))
		w.ND7("run", "claude", "--add-dir", "link", "--version").Exits(125).Says("is a symlink in a writable directory")
	})
}

func TestClaudeStartsWithAnUnwritableTempDir(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"environment", "settings"} {
		t.Run(from, func(t *testing.T) {
			eachClaude(t, func(w *harness.Workspace, api *mockapi.API) { startWithUnwritableTemp(w, api, from, nil) })
		})
	}
}

func startWithUnwritableTemp(w *harness.Workspace, api *mockapi.API, from string, flags []string) {
	if from == "settings" {
		w.Write("~/.claude/settings.json", fmt.Sprintf(`{"env": {"CLAUDE_CODE_TMPDIR": %q}}`, w.Mkdir("~/scratch")))
	} else {
		w.Setenv("CLAUDE_CODE_TMPDIR=" + w.Mkdir("~/scratch"))
	}
	c := w.StartClaude(api, flags)
	w.ND7("allow", w.Outside).OK()
	c.Bash("touch ~/outside/a").OK().Lacks(notArriving)
	c.Bash("touch ~/scratch/a").Hidden(w.Path("~/scratch"))
	c.End().OK().Says("CLAUDE_CODE_TMPDIR names")
}

func TestClaudeKeepsItsChosenShell(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Need("zsh")
		zsh := strings.TrimSpace(w.Sh("command -v zsh").Out)
		w.Write("~/.claude/settings.json", fmt.Sprintf(`{"env": {"CLAUDE_CODE_SHELL": %q}}`, zsh))
		c := w.StartClaude(api, nil)
		c.Bash(`echo "${ZSH_VERSION:+in} $CLAUDE_CODE_SHELL"`).OK().Says("in " + zsh)
		c.End().OK()
	})
}

func TestModelAndUserAreToldWhatIsWithheld(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Setenv("DATABASE_URL=postgres://me:" + harness.Secret + "@db.test/shop")
		c := w.StartClaude(api, nil, showScreen...)
		for _, want := range []string{"unless they are addresses: DATABASE_URL", "removed when the session ends", "A hidden path"} {
			if !strings.Contains(c.Opening, want) || strings.Contains(c.Opening, harness.Secret) {
				w.T.Errorf("the model was not told %q, or was told the secret", want)
			}
		}
		if r := c.End().OK().Lacks(harness.Secret); !strings.Contains(r.Out[strings.Index(r.Out, "systemMessage")+1:], "withheld: DATABASE_URL") || !strings.Contains(r.Out, "systemMessage") {
			w.T.Errorf("the screen does not name the variable: %s", r.Out)
		}
	})
}

func TestASignInHelperReadsAHiddenPathThatIsGranted(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		key := w.Write("~/keys/my key", harness.Secret)
		w.Write("~/helper.sh", "#!/bin/sh\ncat \"$HOME/keys/my key\" | tee seen\n")
		w.Write("~/.claude/settings.json", `{"apiKeyHelper": "sh ~/helper.sh"}`)
		w.StartClaude(api, []string{"--hide", w.Path("~/keys"), "--read", key}).End().OK().Lacks(harness.Secret)
		w.Holds("seen", harness.Secret)
	})
}
