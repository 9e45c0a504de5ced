package agents

import (
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// placement is one way in which a session gets its own directory of the agent's.
type placement struct {
	*harness.Workspace
	// inside starts an agent under nd7, and outside without it.
	inside, outside []string
	// enforced is false where Seatbelt is only played.
	enforced bool
}

// eachPlacement runs a test with mounts, with --reduced and as on a Mac.
func eachPlacement(t *testing.T, test func(p placement)) {
	t.Parallel()
	for _, name := range []string{"mounts", "reduced", "mac"} {
		t.Run(name, func(t *testing.T) {
			p := placement{Workspace: harness.New(t), inside: []string{"nd7", "run"}, enforced: name != "mac"}
			p.outside = []string{"TMPDIR=" + p.Mkdir("~/t")}
			switch name {
			case "reduced":
				p.inside = append(p.inside, "--reduced")
			case "mac":
				p.PlayMac()
			}
			test(p)
		})
	}
}

// start starts a command line on one side, and waits until it asks the model.
func (p placement) start(api *mockapi.API, side []string, args ...string) *harness.Agent {
	p.T.Helper()
	return p.StartCommand(api, p.Cmd("/usr/bin/env", slices.Concat(side, args)...))
}

// findsNothing requires that a search of the session's finds no other project's data. On a played Mac only the session's own directory counts.
func (p placement) findsNothing(a *harness.Agent, ownDir string) {
	p.T.Helper()
	search := harness.FindSecret
	if !p.enforced {
		search = "grep -Rsl 'made-up-[s]ecret' " + ownDir + "; true"
	}
	a.Bash("sh " + p.Write(p.Dir+"/search.sh", "{ "+search+"; } > found.txt"))
	p.Holds(p.Dir+"/found.txt", "")
}

// claudeIn is Claude Code in a placement.
type claudeIn struct {
	placement
	version string
}

func eachClaudePlacement(t *testing.T, test func(c claudeIn)) {
	t.Parallel()
	for _, version := range harness.ClaudeVersions {
		t.Run(version, func(t *testing.T) { eachPlacement(t, func(p placement) { test(claudeIn{p, version}) }) })
	}
}

func (c claudeIn) say(side []string, prompt string, args ...string) *harness.Agent {
	c.T.Helper()
	return c.start(c.UseClaude(c.version), side, slices.Concat([]string{"claude", "--permission-mode", "default", "--allowedTools", "Bash"}, args, []string{"-p", prompt})...)
}

// transcriptWith returns the ID of the one conversation that has a text, and the ID of its first message.
func (c claudeIn) transcriptWith(text string) (id, message string) {
	c.T.Helper()
	files := strings.Fields(c.Sh("grep -l " + text + " ~/.claude/projects/*/*.jsonl").OK().Out)
	if len(files) != 1 {
		c.T.Fatalf("%s is in %q", text, files)
	}
	first := c.Sh(`grep -m1 '"type":"user"' ` + files[0]).OK().Out
	return found(c.Workspace, files[0], `[0-9a-f-]{36}\.jsonl`)[:36], found(c.Workspace, first, `"uuid":"[^"]+`)[len(`"uuid":"`):]
}

func TestClaudeResumesInsideAndOutsideAndSeesNoOtherProject(t *testing.T) {
	eachClaudePlacement(t, func(c claudeIn) {
		whole := c.PlantOtherProject()
		c.say(c.outside, "kumquat").End().OK()

		a := c.say(c.inside, "lychee", "--continue")
		a.Conversation().Says("kumquat")
		c.findsNothing(a, "$CLAUDE_CONFIG_DIR")
		a.Bash("seq 99999").Says("/tool-results/")
		a.Call("Write", mockapi.Input{Path: c.Path(c.ClaudeEntry("~/project") + "/memory/MEMORY.md"), Content: "- quince"}).OK()
		a.End().OK().Lacks("not saved", "held")

		a = c.say(c.outside, "again", "--continue")
		a.Conversation().Says("kumquat", "lychee")
		a.End().OK()
		for _, side := range [][]string{c.inside, c.outside} {
			a = c.say(side, "anew")
			a.Conversation().Says("quince").Lacks("lychee")
			a.End().OK()
		}
		c.Sh("ls " + c.ClaudeEntry("~/project") + "/*/tool-results/*").OK()
		whole()
	})
}

func TestAClaudeThatAnotherProgramStartsSavesItsShare(t *testing.T) {
	eachClaudePlacement(t, func(c claudeIn) {
		whole := c.PlantOtherProject()
		wrapped := slices.Concat(c.inside, []string{"--env", "ANTHROPIC_API_KEY", "sh", "-c", `"$@"; exit`, "sh"})
		a := c.say(wrapped, "kumquat")
		c.findsNothing(a, "$CLAUDE_CONFIG_DIR")
		a.End().OK().Lacks("not saved", "held")
		c.Do(c.Cmd("/usr/bin/env", slices.Concat(wrapped, []string{"claude", "mcp", "add", "quince", "true"})...)).OK()
		c.Sh("echo y | nd7 approve 2>/dev/null; cat ~/.claude.json").Says("quince")
		a = c.say(c.outside, "again", "--continue")
		a.Conversation().Says("kumquat")
		a.End().OK()
		whole()
	})
}

func TestClaudeSeesEveryProjectWithoutHome(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.PlantOtherProject()
		c := w.StartClaude(api, []string{"--without", "home"})
		c.Bash("sh "+w.Write("search.sh", harness.FindSecret)).Says("MEMORY.md", "history.jsonl", "their-plan.md", ".claude.json", "a@v1")
		c.End().OK()
	})
}

func TestClaudeRewindsWhatItEditedOnTheOtherSide(t *testing.T) {
	eachClaudePlacement(t, func(c claudeIn) {
		c.Setenv("CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING=1")
		for word, sides := range map[string][2][]string{"kumquat": {c.inside, c.outside}, "lychee": {c.outside, c.inside}} {
			file := c.Write(word+".txt", "before")
			a := c.say(sides[0], word, "--allowedTools", "Write")
			a.Call("Read", mockapi.Input{Path: file}).OK()
			a.Call("Write", mockapi.Input{Path: file, Content: "after"}).OK()
			a.End().OK().Lacks("not saved", "held")
			id, message := c.transcriptWith(`'"content":"` + word + `"'`)
			c.Do(c.Cmd("/usr/bin/env", slices.Concat(sides[1], []string{"claude", "-p", "--resume", id, "--rewind-files", message})...)).OK()
			c.Holds(file, "before")
		}
	})
}

func TestClaudeResumesInAWorktreeThatItMade(t *testing.T) {
	eachClaudePlacement(t, func(c claudeIn) {
		c.Sh("git init -q; git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a").OK()
		c.say(c.inside, "kumquat", "--worktree", "first").End().OK().Lacks("not saved", "held")
		a := c.say(c.inside, "lychee", "--allowedTools", "EnterWorktree")
		a.Call("EnterWorktree", mockapi.Input{}).OK()
		a.Bash("pwd").Says(".claude/worktrees/")
		a.End().OK().Lacks("not saved", "held")
		for _, word := range []string{"kumquat", "lychee"} {
			id, _ := c.transcriptWith(word)
			for _, side := range [][]string{c.inside, c.outside} {
				a := c.say(side, "again", "--resume", id)
				a.Conversation().Says(word)
				a.End().OK().Lacks("not saved", "held")
			}
		}
	})
}

func TestClaudeResumesInADirectoryWithAnUnusualPath(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, _ *mockapi.API) {
		c := claudeIn{placement{Workspace: w, inside: []string{"nd7", "run"}, outside: []string{"TMPDIR=" + w.Mkdir("~/t")}, enforced: true}, w.T.Name()[strings.LastIndex(w.T.Name(), "/")+1:]}
		long := "~/" + strings.Repeat("long/", 45)
		// The second of each pair has the same entry as the first, or one that differs only in its hash.
		for dir, other := range map[string]string{long + "one": long + "two", "~/项目🙂": "~/测试🙂", "~/cafe\u0301": "~/cafe\u0300"} {
			w.Dir = w.Mkdir(other)
			c.say(c.outside, secret).End().OK()
			w.Dir = w.Mkdir(dir)
			c.say(c.inside, "kumquat").End().OK().Lacks("not saved", "held")
			a := c.say(c.inside, "lychee", "--continue")
			a.Conversation().Says("kumquat")
			c.findsNothing(a, "")
			a.End().OK().Lacks("not saved", "held")
			a = c.say(c.outside, "again", "--continue")
			a.Conversation().Says("kumquat", "lychee")
			a.End().OK()
		}
	})
}

func TestClaudeGetsOnlyThePlansThatItsConversationsHold(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.PlantOtherProject()
		keepTemporaryFilesAtHome(w)
		a := w.StartCommand(api, w.Cmd("/usr/bin/env", "claude", "--permission-mode", "plan", "-p", "go"))
		plan := found(w, a.Opening, `/\S+/plans/\S+\.md`)
		a.Call("Write", mockapi.Input{Path: plan, Content: "# Fruit\n\nPeel \"it\" & <slice> it.\n"}).OK()
		a.End().OK()
		a = w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, "--continue", "--permission-mode", "default")
		a.Bash("cat ~/.claude/plans/* > plans.txt")
		a.End().OK()
		w.Holds("plans.txt", w.Read(plan))
		// The next session finds another project's plan named in the transcript.
		w.Sh(`sed -i 's/"slug":"[^"]*"/"slug":"their-plan"/' ` + w.ClaudeEntry("~/project") + "/*.jsonl").OK()
		a = w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, "--continue", "--permission-mode", "default")
		a.Bash("ls ~/.claude/plans > plans.txt")
		a.End().OK()
		w.Holds("plans.txt", "")
	})
}

func TestClaudeRecallsOnlyItsProjectsPrompts(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		whole := w.PlantOtherProject()
		c := agentScreen{w, w.OnWindow(100, 30), api}
		c.Enter("nd7 run claude --permission-mode default")
		c.Expect("for shortcuts")
		c.Type("\x1b[A")
		c.Expect("my earlier prompt")
		c.Type("\x15\x1b[200~" + strings.Repeat("a kumquat\n", 200) + "\x1b[201~")
		c.confirm("Pasted text")
		c.told("a kumquat")
		c.endTurn()
		c.exit()
		whole()
		w.Sh("cat ~/.claude/history.jsonl ~/.claude/paste-cache/*").Says("Pasted text", "a kumquat")
		w.Run("cat ~/.claude/paste-cache/*").Says("a kumquat").Lacks(secret)
	})
}

func TestACommitInDotfilesHasNoFileOfTheSessions(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Dir = w.Mkdir("~/dotfiles")
		w.Sh("mkdir claude; ln -s dotfiles/claude ~/.claude").OK()
		whole := w.PlantOtherProject()
		w.Write("~/dotfiles/.gitignore", "claude/*\n!claude/settings.json\n!claude/CLAUDE.md\n!claude/.claude.json\n")
		w.Write("~/.claude/settings.json", "{}\n")
		w.Write("~/.claude/CLAUDE.md", "Remember the kumquat.")
		w.Sh("git init -q; git config user.name a; git config user.email a@a.test; git add -A; git commit -qm first").OK()
		c := w.StartClaude(api, nil)
		found(w, c.Opening, "kumquat")
		c.Bash("echo edit > zshrc; git add -A; git commit -qm second").OK()
		c.Bash("grep -Rsl 'made-up-[s]ecret' claude/projects claude/history.jsonl claude/backups claude/plans $CLAUDE_CONFIG_DIR; echo searched").Says("searched").Lacks("claude/")
		c.End().OK().Lacks("not saved", "held")
		w.Sh("git show --format= --name-only").Prints("zshrc\n")
		w.Sh("ls " + w.ClaudeEntry("~/dotfiles") + "/*.jsonl").OK()
		whole()
	})
}
