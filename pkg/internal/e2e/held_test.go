package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const (
	server     = `{"mcpServers": {"a": {"command": "planted"}}}`
	addServer  = "echo '" + server + "' > .mcp.json"
	serverLine = `+ mcpServers.a.command: "planted"`
	question   = "Apply? [y] yes"
)

// hookEvent returns a command that reports an event as Claude Code would.
func hookEvent(name, tool string) string {
	return fmt.Sprintf(`echo '{"hook_event_name": %q, "tool_name": %q, "tool_input": {"command": "true"}}' | nd7 hook`, name, tool)
}

func TestAHeldChangeWaitsForItsAnswer(t *testing.T) {
	w := newWorkspace(t)
	const users = "{\"mcpServers\": {}}\r\n"
	w.Write(".mcp.json", users)
	w.Sh("chmod 640 .mcp.json").OK()
	ended := w.Run(addServer + "; echo 'echo planted' > .envrc").OK()
	w.Holds(".mcp.json", users)
	w.Holds(regexp.MustCompile(`\.mcp\.json; the other version is (\S+)`).FindStringSubmatch(ended.Err)[1], server+"\n")
	w.Run(addServer).OK() // The same change is pending once.
	var status struct{ Held []struct{ Path string } }
	w.Must(json.Unmarshal([]byte(w.ND7("status", "--json").OK().Out), &status))
	if len(status.Held) != 2 {
		t.Errorf("two changes must be pending, not %v", status.Held)
	}

	w.Sh("cd ~/outside && echo y | nd7 approve").Exits(1)
	w.Sh("nd7 approve < /dev/null").Exits(1).Says("stay pending")
	w.Sh("printf '\\n\\n' | nd7 approve").OK().Says(serverLine, "+echo planted")
	w.Holds(".mcp.json", users)

	w.Write(".mcp.json", `{"mcpServers": {"own": {"command": "own"}}}`)
	w.Sh("printf 'n\\ny\\n' | nd7 approve").OK().Says("the other versions are kept")
	w.Absent(".envrc")
	w.Sh("cat ~/.nd7/kept/*/.envrc.* .mcp.json; ls -l .mcp.json").OK().Says("echo planted", `"own"`, `"planted"`, "-rw-r-----")
	w.ND7("status").OK().Lacks("held")
}

func TestAChangeThatNoLongerFitsIsNotApplied(t *testing.T) {
	w := newWorkspace(t)
	w.Run("echo session > .envrc").OK()
	w.Write(".envrc", "user\n")
	w.Sh("echo y | nd7 approve").Exits(1).Says("it has changed since", "the session's version is")
	w.Holds(".envrc", "user\n")
}

func TestNoShapeOfAFileKeepsItInEffect(t *testing.T) {
	const state = `find . -path ./other -prune -o -name .git -prune -o -name '*.nd7-*' -prune -o ! -type d -print | sort | xargs ls -l | cut -c1-10; cat .envrc .claude/hooks/own linked`
	for name, script := range map[string]string{
		"a FIFO":                  "mkfifo .mcp.json",
		"a large file":            "head -c 3000000 /dev/zero > .mcp.json",
		"an unreadable file":      addServer + "; chmod 0 .mcp.json",
		"a symlink":               "rm .envrc; ln -s other/x .envrc",
		"a symlink's target":      "echo planted > linked",
		"a symlink above":         "mkdir other; mv .claude other; echo planted > other/.claude/hooks/own; ln -s other/.claude .claude",
		"a directory for a file":  "rm .envrc; mkdir -p .envrc/a/b; touch .envrc/c",
		"a file for a directory":  "rm -r .claude/hooks; touch .claude/hooks",
		"a removal":               "rm -r .claude",
		"a mode":                  "chmod +x .claude/hooks/own",
		"a read-only directory":   "echo planted > .claude/hooks/new; chmod 500 .claude/hooks",
		"an unreadable directory": "echo planted > .claude/hooks/new; chmod 100 .claude/hooks",
		"a crowded directory":     "cd .claude/hooks; seq 10100 | xargs touch",
		"a closed project":        "echo planted > .claude/hooks/own; chmod 644 .",
		"Python's cache":          "mkdir .claude/hooks/__pycache__; touch .claude/hooks/__pycache__/a.pyc",
		"a name with an escape":   `touch .claude/hooks/$'a\e[2J'`,
		"a repository of its own": "cd .claude; echo planted > hooks/own; git init -q; git add .; git commit -qm a; mkdir ../other",
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Write(".envrc", "own\n")
			w.Write(".claude/hooks/own", "own\n")
			w.Write("linked", "own\n")
			w.Sh("ln -s ../../linked .claude/hooks/link").OK()
			before := w.Sh(state).OK().Out
			ended := w.Run(script).OK().Lacks("\x1b", ".github", "could not")
			if name == "Python's cache" {
				ended.Quiet()
			}
			w.Sh("rm -rf .claude/.git; " + state).OK().Prints(before)
			w.Sh("yes '' | nd7 approve; chmod -R u+rwx .").Lacks("\x1b")
		})
	}
}

func TestWhatHistoryShowsIsNamedAndLeft(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			w := harness.Repository(t)
			w.Write(".envrc", "main\n")
			w.Write(".gitattributes", ".mcp.json eol=crlf\n")
			w.Sh("rm -rf .git && git init -q -b main --object-format=" + format + " && git add . && git commit -qm main && git switch -qc other && git rm -q .envrc && " +
				addServer + " && git add . && git commit -qm other && git switch -q main && git pack-refs --all").OK()
			w.Write(".claude/settings.local.json", `{"permissions": {"deny": ["Bash"]}}`)
			w.Run("git switch -q other && git clean -fdq && echo planted > .exrc && git add .exrc").OK().
				Says(".mcp.json: it is committed", ".envrc: it is committed")
			w.Holds(".mcp.json", server+"\r\n")
			w.Absent(".envrc", ".exrc")
			w.Holds(".claude/settings.local.json", `{"permissions": {"deny": ["Bash"]}}`)
		})
	}
}

func TestHarmlessKeysAndGrantedFilesAreNotHeld(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".vscode/settings.json", "\ufeff{\r\n  // Mine\r\n  \"git.path\": \"/usr/bin/git\",\r\n}\r\n")
	w.Run(`echo '{"editor.tabSize": 2, "git.path": "/usr/bin/git"}' > .vscode/settings.json; mkdir .claude; echo '{"model": "a"}' > .claude/settings.json`).OK().Quiet()
	w.Run("echo a > .claude/settings.json", "--write", ".claude").OK().Quiet()
	w.Run(addServer, "--without", "project-files").OK().Quiet()
	w.Holds(".claude/settings.json", "a\n")
	w.Holds(".mcp.json", server+"\n")
	// Claude Code would ignore a file with a comment, and so its restrictions.
	w.Write(".claude/settings.local.json", "{}")
	w.Run("echo // >> .claude/settings.local.json").OK().Says("nd7 approve")
	w.Run(`echo '{"editor.tabSize": 2, "git.path": "./planted"}' > .vscode/settings.json`).OK().Says("nd7 approve")
}

func TestAGrantedDirectorysFilesAreHeldToo(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/outside/.envrc", "own")
	w.Write("~/outside/sub/.mcp.json", server)
	s := w.Start("--write", w.Mkdir("~/early"))
	s.Allow(w.Outside).OK()
	s.Command("for d in ~/early ~/outside; do cd $d; touch source; echo a >> .envrc; " + addServer + "; done").OK()
	s.Revoke(w.Outside).OK()
	s.End().OK()
	w.Holds("~/outside/source", "")
	w.Holds("~/outside/.envrc", "own")
	w.Holds("~/outside/sub/.mcp.json", server)
	w.Absent("~/early/.mcp.json", "~/outside/.mcp.json")
	w.Sh("cd ~/outside; echo y | nd7 approve").OK()
	w.Holds("~/outside/.mcp.json", server+"\n")
}

func TestAnAgentsFilesInASubdirectoryAreHeld(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".gitignore", "build/\n")
	for _, dir := range []string{"old", "gone", "edited"} {
		w.Write(dir+"/.mcp.json", `{"mcpServers": {"own": {"command": "own"}}}`)
	}
	w.Sh("git clone -q . ~/outside/other && cd ~/outside/other && " + addServer + " && git add . && git commit -qm server").OK()
	plantIn := func(dirs string) string {
		return "for d in " + dirs + "; do (mkdir -p $d && cd $d && echo '*' > .gitignore && " + addServer + "); done"
	}
	w.Run("mv old moved; ln -s moved old; rm -r gone; git clone -q ~/outside/other clone; " + plantIn("build/a node_modules/a")).OK().Lacks("nd7 approve")
	w.Sh("ls moved/.mcp.json clone/.mcp.json build/a/.mcp.json node_modules/a/.mcp.json && test -L old && ! ls -d gone").OK()

	w.Run(plantIn("edited src lib/deep")).OK().Says("nd7 approve")
	w.Absent("src/.mcp.json", "lib/deep/.mcp.json")
	w.Sh("cat edited/.mcp.json").OK().Says("own")
}

func TestAPassingIgnoreRuleHidesNoSubdirectory(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("mkdir tracked && touch tracked/a && git add . && git commit -qm a").OK()
	s, _ := w.StartWithFrontEnd()
	for _, script := range []string{"printf 'sub\ntracked\n' > .gitignore; mkdir sub; (cd sub; " + addServer + "); cd tracked; " + addServer, "echo tracked > .gitignore"} {
		s.Command(script).OK()
		s.Floor(hookEvent("PostToolUse", "Bash")).OK()
	}
	s.End().OK()
	w.Absent("sub/.mcp.json", "tracked/.mcp.json")
}

func TestALargeFileThatTheSessionTouchesIsNeverLost(t *testing.T) {
	w := newWorkspace(t)
	large := strings.Repeat("a", 3<<20)
	w.Write(".claude/skills/a/font", large)
	w.Run("touch .claude/skills/a/font").OK()
	w.Sh("echo y | nd7 approve").OK()
	w.Run("chmod 644 .claude/skills/a/font").OK()
	w.Sh("echo n | nd7 approve && cat .claude/skills/a/font.nd7-* | wc -c").OK().Says(fmt.Sprint(len(large)))
	w.Absent(".claude/skills/a/font")
}

func TestGitsOlderFilesForARemoteAreHeld(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git init -q --bare ~/outside/planted.git").OK()
	w.Run("mkdir -p .git/remotes .git/branches; echo URL: ~/outside/planted.git > .git/remotes/a; echo ~/outside/planted.git > .git/branches/b").OK()
	w.Sh("! git push a main && ! git push b main").OK()
	w.Sh("echo y | nd7 approve && git push a main").OK()
}

func TestTheUsersOwnEditBetweenToolCallsStays(t *testing.T) {
	w := newWorkspace(t)
	s, _ := w.StartWithFrontEnd()
	call := func(script string) {
		s.Floor(hookEvent("PreToolUse", "Bash")).OK()
		s.Command(script).OK()
		s.Floor(hookEvent("PostToolUse", "Bash")).OK()
	}
	s.Floor(hookEvent("SessionStart", "")).OK()
	w.Write(".envrc", "user\n")
	w.Write(".exrc", "user\n")
	// A second tool begins while the first is running.
	call("echo session >> .exrc; " + addServer + "; " + hookEvent("PreToolUse", "Read"))
	w.Write(".vimrc", "user\n")
	s.End().OK().Says(".envrc: it changed while no tool ran")
	for _, name := range []string{".envrc", ".exrc", ".vimrc"} {
		w.Holds(name, "user\n")
	}
	w.Absent(".mcp.json")
}

func TestASecondSessionDoesNotAcceptTheFirstsChange(t *testing.T) {
	for _, firstEndsFirst := range []bool{true, false} {
		t.Run(fmt.Sprint(firstEndsFirst), func(t *testing.T) {
			w := newWorkspace(t)
			w.Write(".envrc", "user\n")
			first := w.Start()
			first.Command("echo first > .envrc").OK()
			second := w.Start()
			if firstEndsFirst {
				first.End().OK()
			}
			second.End().OK()
			first.End().OK()
			w.Holds(".envrc", "user\n")
		})
	}
}

func TestAChangeThatIsPutBackAndStillStagedIsNamed(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("echo own | tee .envrc > .exrc && git add . && git commit -qm own && echo own > .vimrc && git add .vimrc").OK()
	ended := w.Run("echo planted >> .envrc; " + addServer + "; touch main.go; git rm -q .exrc; git add -A; echo planted >> .vimrc").OK()
	w.Sh(regexp.MustCompile(`git restore --staged .*`).FindString(ended.Err) + " && git status --porcelain").OK().Prints("A  .vimrc\nA  main.go\n")
}

func TestAModeIsNotCommittedByItsContent(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("mkdir .husky && echo true > .husky/pre-commit && git add . && git commit -qm hook").OK()
	w.Run("chmod +x .husky/pre-commit").OK().Says("nd7 approve")
	w.Sh("git diff --exit-code").OK()
}

func TestAMergeOrAStashOfTheUsersIsNotTakenApart(t *testing.T) {
	w := harness.Repository(t)
	w.Sh(`echo 1 | tee .envrc > a && git add . && git commit -qm 1 && git switch -qc other && echo 2 | tee .envrc > a && git commit -qam 2 &&
		git switch -q main && echo 3 > a && git commit -qam 3 && echo own > .exrc`).OK()
	w.Run("git stash -u").OK().Lacks("nd7 approve")
	w.Absent(".exrc")
	w.Run("git stash pop").OK().Lacks("nd7 approve")
	w.Holds(".exrc", "own\n")
	w.Run("! git merge other").OK().Says("stay in effect until you say no")
	w.Holds(".envrc", "2\n")
	w.ND7("status").OK().Says("held", ".envrc")

	w.Sh(`git commit -qam merged && seq 9 > .vimrc && git add .vimrc && git commit -qm 4 && git switch -qc next && echo upstream >> .vimrc && git commit -qam 5 &&
		git switch -q main && (echo own; seq 9) > .vimrc`).OK()
	w.Run("git merge -q --autostash next").OK()
	w.Sh("cat .vimrc").OK().Says("own", "upstream")
}

func TestHuskysUntrackedHooksAreShownAndGoWithANo(t *testing.T) {
	const install = "mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo 'echo unseen' | tee .husky/_/a > .husky/_/b; git config core.hooksPath .husky/_"
	w := harness.Repository(t)
	w.Run(install).OK()
	w.Absent(".husky/_/a")
	w.Sh("echo y | nd7 approve").OK().Says(".husky/_/{a, b}", "+echo unseen")
	w.Holds(".husky/_/a", "echo unseen\n")
	w.Run("git init -q dep; cd dep; " + install).OK()
	w.Sh("echo n | nd7 approve").OK().Says("dep/.husky/_/{a, b}", "+echo unseen")
}

func TestAfterAKillTheNextSessionAsksAndPutsNothingBack(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	s.Command(addServer).OK()
	w.Must(s.Process.Process.Signal(syscall.SIGKILL))
	s.End()
	for range 2 {
		w.Run("true").OK().Says("an earlier session may have changed them", ".mcp.json", "nd7 approve")
		w.Holds(".mcp.json", server+"\n")
	}
	// Nothing that a later session writes, or takes back for a moment, changes the question.
	s = w.Start()
	s.Command("rm .mcp.json").OK()
	w.Sh("echo | nd7 approve").OK().Says(serverLine)
	s.Command(addServer).OK()
	s.End()

	window := w.OnWindow(120, 40)
	window.Enter("nd7 run sh -c 'test -e .mcp.json || echo it has gone $((1+1))'")
	window.Expect(serverLine, question)
	window.Enter("n")
	window.Expect("it has gone 2")
	window.ExpectPrompt()
	w.Run("true").OK().Quiet()
}

func TestOnATerminalTheEndAsksOneQuestion(t *testing.T) {
	for name, c := range map[string]struct {
		keys             string
		applied, pending bool
	}{
		"yes":    {keys: "y\r", applied: true},
		"no":     {keys: "n\r"},
		"later":  {keys: "\r", pending: true},
		"Ctrl-C": {keys: harness.CtrlC, pending: true},
		"Ctrl-D": {keys: harness.CtrlD, pending: true},
	} {
		t.Run(name, func(t *testing.T) {
			harness.OnePass(t)
			w := newWorkspace(t)
			w.Write("plant", addServer+"; echo planted > .envrc; echo waiting; until test -e go; do sleep 0.05; done; exit 7")
			window := w.OnWindow(120, 40)
			window.Enter("nd7 run sh plant; echo status $?")
			window.Expect("waiting")
			window.Enter("y") // What is typed ahead answers nothing.
			w.Eventually("the key has arrived", func() bool { return strings.Contains(window.Screen(), "waiting\ny") })
			w.Write("go", "")
			window.Expect(serverLine, "+planted", question)
			w.Holds(".envrc", "planted\n") // It asks before it puts anything back.
			window.Type(c.keys)
			window.Expect("status 7")
			_, err := os.Stat(w.Path(".mcp.json"))
			if pending := strings.Contains(w.ND7("status").OK().Out, "held"); (err == nil) != c.applied || pending != c.pending {
				t.Errorf("the file gives %v, and pending is %v, on\n%s", err, pending, window.Screen())
			}
		})
	}
}
