package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const (
	ownID, otherID = harness.OwnConversation, harness.OtherConversation
	// inClaudes changes to the directory that Claude Code would use.
	inClaudes = `cd "${CLAUDE_CONFIG_DIR:-$HOME/.claude}"; `
)

// eachBackEnd runs a test with the flags for mounts and for links.
func eachBackEnd(t *testing.T, test func(w *harness.Workspace, flags ...string)) {
	t.Parallel()
	t.Run("mounts", func(t *testing.T) { test(newWorkspace(t)) })
	t.Run("reduced", func(t *testing.T) { test(newWorkspace(t), "--reduced") })
}

func entryOf(w *harness.Workspace, dir string) string {
	return strings.TrimPrefix(w.ClaudeEntry(dir), "~/.claude/")
}

func TestNoProgramSeesAnotherProjectsAgentData(t *testing.T) {
	eachBackEnd(t, func(w *harness.Workspace, flags ...string) {
		whole := w.PlantOtherProject()
		w.WriteTranscript("~/project", ownID, "my conversation")
		s := w.Start(flags...)
		for _, do := range s.Profiles() {
			do(harness.FindSecret).Prints("")
			do(inClaudes+"cat history.jsonl .claude.json projects/*/*.jsonl").OK().Says("my earlier prompt", "hasTrustDialogAccepted", "my conversation").Lacks("project-other")
		}
		s.Command(inClaudes + "rm -rf projects/* ~/.claude/projects/* plans tasks file-history paste-cache; : > history.jsonl; echo '{}' > .claude.json")
		s.End()
		whole()

		// The preset hides the data, and so does its inner layer.
		w.Run(harness.FindSecret, append(flags, "--read", "~")...).Lacks("projects", "history.jsonl\n", ".claude.json\n", "plans", "backup", "tasks")
		for _, sharing := range [][]string{{"--without", "home"}, {"--write", "~/.claude"}} {
			w.Run(harness.FindSecret, append(flags, sharing...)...).Says("MEMORY.md", "history.jsonl", "their-plan.md", ".claude.json")
		}
		w.Run(harness.FindSecret, append(flags, "--write", "~/.claude/plans")...).Says("their-plan.md").Lacks("MEMORY.md")
	})
}

func TestASessionChangesOnlyItsShareOfTheAgentsData(t *testing.T) {
	eachBackEnd(t, func(w *harness.Workspace, flags ...string) {
		whole := w.PlantOtherProject()
		w.Mkdir("~/project-unused")
		w.Mkdir("other")
		w.Mkdir("unused")
		own, below := entryOf(w, "~/project"), entryOf(w, "sub")
		saved := []string{own + "/memory/MEMORY.md", below + "/" + ownID + ".jsonl", "plans/mine.md", "file-history/" + ownID + "/a@v1", "tasks/" + ownID + "/1.json"}
		refused := []string{
			entryOf(w, "~/project-other") + "/memory/planted.md", entryOf(w, "~/project-unused") + "/memory/MEMORY.md", entryOf(w, "~/outside") + "/memory/MEMORY.md",
			"file-history/" + otherID + "/planted", "tasks/" + otherID + "/2.json",
		}
		s := w.Start(flags...)
		for _, name := range append(append([]string{"plans/their-plan.md", own + "/" + otherID + ".jsonl"}, saved...), refused...) {
			s.Command(inClaudes + fmt.Sprintf("mkdir -p $(dirname %s); echo new > %[1]s", name)).OK()
		}
		w.Write("lines", w.HistoryLine("~/project", "typed inside")+w.HistoryLine("~/project-other", "planted"))
		w.Write("state", fmt.Sprintf(`{"theme":"light","projects":{%q:{"lastSessionId":"mine"},%q:{"lastSessionId":"planted"}}}`, w.Project, w.Path("~/project-other")))
		s.Command(inClaudes + "cat ~/project/lines >> history.jsonl; cp ~/project/state new; mv new .claude.json").OK()
		w.Eventually("the changes are saved", func() bool {
			return w.Read("~/.claude/plans/mine.md") != "" && strings.Contains(w.Read("~/.claude.json"), "mine")
		})
		s.Command(harness.FindSecret).Prints("")
		s.End().OK().Says("their-plan.md", "it is not this project's", "kept as")
		whole()
		for _, name := range saved {
			w.Holds("~/.claude/"+name, "new\n")
		}
		for _, name := range refused {
			w.Absent("~/.claude/" + name)
		}
		w.Sh("cat ~/.claude/history.jsonl ~/.claude.json").Says("typed inside", "light").Lacks("planted")
	})
}

func TestEntriesWithLikeNamesAreToldApart(t *testing.T) {
	eachBackEnd(t, func(w *harness.Workspace, flags ...string) {
		w.Dir = w.Mkdir("~/my-app")
		id := func(n int) string { return fmt.Sprintf("%08d%s", n, ownID[8:]) }
		w.Sh("git init -q; git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a; git worktree add -q ../tree; mkdir -p src old").OK()
		for n, dir := range []string{"~/my-app", "~/my-app/src", "~/my-app/gone", "~/tree"} {
			w.WriteTranscript(dir, id(n), fmt.Sprint("own", n))
		}
		// The first has the project's own name, and the second that of a directory in it. Neither exists any more.
		for n, dir := range []string{"~/my_app", "~/my-app-old", "~/my"} {
			w.WriteTranscript(dir, id(10+n), secret)
			w.Write(w.ClaudeEntry(dir)+"/memory/MEMORY.md", secret)
		}
		w.Write(w.ClaudeEntry("~/my-app-older")+"/memory/MEMORY.md", secret)
		w.Mkdir("~/my-app/older")
		const read = inClaudes + "cat projects/*/*.jsonl; "
		added := entryOf(w, "~/my-app") + "/" + id(5) + ".jsonl"
		w.Run(read+"echo new > "+added+"; "+harness.FindSecret, flags...).OK().
			Says("own0", "own1", "own2", "own3", "does without the memory").Lacks(secret, "MEMORY.md", "not saved")
		w.Holds("~/.claude/"+added, "new\n")
		w.Dir = w.Path("~/tree")
		w.Run(read, flags...).OK().Says("own0", "own3").Lacks(secret)
	})
}

func TestALaterConversationInADirectoryWithALikeNameStaysOut(t *testing.T) {
	t.Parallel()
	// Only the state file tells of the last.
	for rival, own := range map[string]string{"~/a_b.c": "~/a_b/c", "~/a b": "~/a-b", "~/a/b": "~/a.b", "~/é+/x_y": "~/é+/x-y", "~/测试": "~/项目"} {
		t.Run(own, func(t *testing.T) {
			w := newWorkspace(t)
			w.Dir = w.Mkdir(own)
			w.Mkdir(rival)
			w.Write("~/.claude.json", fmt.Sprintf(`{"projects":{%q:{}}}`, w.Path("~/测试")))
			w.WriteTranscript(own, ownID, "my conversation")
			s := w.Start()
			w.WriteTranscript(rival, otherID, secret)
			s.Command(inClaudes + "cat projects/*/*.jsonl").OK().Says("my conversation").Lacks(secret)
			s.End().OK()
		})
	}
}

func TestALinkedProjectsDirectoryIsDividedToo(t *testing.T) {
	eachBackEnd(t, func(w *harness.Workspace, flags ...string) {
		whole := w.PlantOtherProject()
		w.Sh("mkdir ~/synced; mv ~/.claude/projects ~/synced; ln -s ../synced/projects ~/.claude/projects").OK()
		own, below := entryOf(w, "~/project"), entryOf(w, "sub")
		w.Run(inClaudes+fmt.Sprintf("mkdir %s; echo new | tee %[1]s/a.jsonl > %s/a.jsonl; ", below, own)+harness.FindSecret, flags...).OK().Prints("")
		w.Holds("~/.claude/"+own+"/a.jsonl", "new\n")
		w.Holds("~/.claude/"+below+"/a.jsonl", "new\n")
		whole()
	})
}

func TestALinkedEntryOfProjectsGrantsNothing(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/.claude/projects")
	w.Sh("ln -s ~/outside " + w.ClaudeEntry("~/project")).OK()
	write := "echo new > " + w.ClaudeEntry("~/project") + "/a"
	w.Run(write).Exits(1).Says("--write " + w.Outside)
	w.Absent("~/outside/a")
	w.Run(write, "--write", w.Outside).OK()
	w.Holds("~/outside/a", "new\n")
}

func TestTheAgentsDataSurvivesOtherWritersAndAKill(t *testing.T) {
	w := newWorkspace(t)
	whole := w.PlantOtherProject()
	first := w.Start()
	w.Dir = w.Mkdir("~/second")
	second := w.Start()
	const rounds = 10
	// Each writer takes the lock, as Claude Code does.
	add := func(dir, typed string) string {
		return inClaudes + fmt.Sprintf("until mkdir history.jsonl.lock; do :; done; printf %%s '%s' >> history.jsonl; rmdir history.jsonl.lock", w.HistoryLine(dir, typed))
	}
	for n := range rounds {
		first.Command(add("~/project", fmt.Sprint("prompt-first", n))).OK()
		second.Command(add("~/second", fmt.Sprint("prompt-second", n))).OK()
		w.Sh(add("~/project-other", fmt.Sprint("prompt-outside", n))).OK()
	}
	first.Command(inClaudes + "echo mine > plans/mine.md").OK()
	w.Eventually("all is saved", func() bool {
		return strings.Count(w.Read("~/.claude/history.jsonl"), "prompt-") == 3*rounds && w.Exists("~/.claude/plans/mine.md")
	})
	second.Command(inClaudes+"grep -Rh . history.jsonl plans").Says("prompt-second").Lacks("prompt-first", "prompt-outside", "mine")
	w.Must(first.Process.Process.Kill())
	first.End()
	second.End().OK()
	whole()
	w.Sh("grep -c prompt- ~/.claude/history.jsonl").Prints(fmt.Sprintln(3 * rounds))
}

func TestMemoryOfNoProjectIsKeptForEachProject(t *testing.T) {
	w := newWorkspace(t)
	const file = "~/.claude/agent-memory/reviewer/MEMORY.md"
	w.Write(file, secret)
	w.Run("mkdir ~/.claude/agent-memory/reviewer; echo learned > " + file).OK()
	w.Run("cat " + file).OK().Prints("learned\n")
	w.Holds(file, secret)
	w.Dir = w.Outside
	w.Run("grep -Rs learned ~", "--read", "~").Prints("")
}
