package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestRouteKeepsClaudesOwnChecks(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("~/.claude/settings.json", `{"permissions": {"deny": ["Read(./private)", "Edit(./fixed)"]}}`)
		w.Write("private", "unread")
		w.Write("fixed", "same")
		c := w.StartClaude(api, nil)
		c.Bash("cat private").Exits(1).Lacks("unread")
		c.Bash("echo x > fixed").Exits(1)
		w.Holds("fixed", "same")
		w.ND7("allow", w.Outside).OK()
		c.Bash(`echo "${CLAUDE_ENV_FILE-unset} ${CLAUDE_CODE_SHELL-unset} $SHELL" > ~/outside/a`).OK()
		w.Holds("~/outside/a", "unset unset /bin/bash\n")
		c.End().OK().Lacks("claude.rewrite")
	})
}

func TestRouteRunsTheUsersEnvFileOnce(t *testing.T) {
	t.Parallel()
	for _, from := range []struct{ name, shell, file string }{
		{"environment", "bash", ""}, {"user", "zsh", "~/.claude/settings.json"}, {"project", "bash", ".claude/settings.json"},
	} {
		t.Run(from.name, func(t *testing.T) {
			eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
				w.Need(from.shell)
				w.Setenv("SHELL=" + strings.TrimSpace(w.Sh("command -v "+from.shell).Out))
				// Only a routed shell can write the second file.
				own := w.Write("~/it's mine.sh", "MINE=kept; echo ran >> count; echo ran >> ~/outside/count")
				var flags []string
				if from.name == "project" { // What the project names stays closed.
					flags = []string{"--read", own}
				}
				if from.file == "" {
					w.Setenv("CLAUDE_ENV_FILE=" + own)
				} else {
					w.Write(from.file, fmt.Sprintf(`{"env": {"CLAUDE_ENV_FILE": %q}}`, own))
				}
				c := w.StartClaude(api, flags)
				w.ND7("allow", w.Outside).OK()
				c.Bash(`echo "$MINE $CLAUDE_ENV_FILE"`).OK().Says("kept " + own)
				w.Holds("count", "ran\n")
				w.Holds("~/outside/count", "ran\n")
				c.End().OK()
			})
		})
	}
}

func TestRouteKeepsTheUsersShellPrefix(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		prefix := w.Write("~/prefix", "#!/bin/bash\nPREFIXED=yes\neval \"$1\"\n")
		w.Sh("chmod +x " + prefix).OK()
		w.Setenv("CLAUDE_CODE_SHELL_PREFIX=" + prefix)
		c := w.StartClaude(api, nil)
		c.Bash("touch ~/outside/a").Refused()
		w.ND7("allow", w.Outside).OK()
		c.Bash("echo $PREFIXED > ~/outside/a").OK().Lacks(notArriving)
		w.Holds("~/outside/a", "yes\n")
		c.End().OK()
	})
}

func TestRouteWorksWithoutHooks(t *testing.T) {
	t.Parallel()
	for _, blocker := range []string{"--bare", "--safe-mode", "disableAllHooks"} {
		t.Run(blocker, func(t *testing.T) {
			eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
				arg := blocker
				if blocker == "disableAllHooks" {
					arg = `--settings={"disableAllHooks": true}`
				}
				c := w.StartClaude(api, nil, arg)
				c.Bash("sh -c 'touch ~/outside/a'").Refused()
				w.ND7("allow", w.Outside).OK()
				c.Bash("sh -c 'touch ~/outside/a'").OK()
				c.End().OK().Says(blocker, "live grants reach its commands")
			})
		})
	}
}

func TestRewriteWithoutHooksStaysUnderTheFloor(t *testing.T) {
	w := newWorkspace(t)
	w.Write(harness.ConfigFile, "claude: {rewrite: quoted}")
	w.Write("~/.claude/settings.json", `{"disableAllHooks": true}`)
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil)
	w.ND7("allow", w.Outside).OK()
	c.Bash("touch inside").OK()
	c.Bash("sh -c 'touch ~/outside/a'").Refused()
	w.Absent("~/outside/a")
	c.End().OK().Says("disableAllHooks", "live grants will not reach it")
}

func TestRewriteWarnsOfItsCosts(t *testing.T) {
	t.Parallel()
	quoted := []string{"Read and Edit in ~/.claude/settings.json", "--worktree session", "Bash in --disallowedTools", "every command needs permission"}
	for form, costs := range map[string][]string{"none": nil, "quoted": quoted} {
		t.Run(form, func(t *testing.T) {
			w := newWorkspace(t)
			w.UseClaude(harness.ClaudeVersions[0])
			w.Write(harness.ConfigFile, "claude: {rewrite: "+form+"}")
			w.Write("~/.claude/settings.json", `{"permissions": {"deny": ["Read(./.env)"]}}`)
			r := w.ND7("run", "claude", "--disallowedTools", "WebFetch", "Bash(rm:*)", "-w", "tree", "--version").OK().Says(costs...)
			if got := strings.Count(r.Out+r.Err, "with claude.rewrite"); got != len(costs) {
				t.Errorf("got %d warnings, want %d:\n%s", got, len(costs), r.Err)
			}
		})
	}
}
