package agents

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// found returns the first match in what the model was told.
func found(w *harness.Workspace, told, pattern string) string {
	w.T.Helper()
	match := regexp.MustCompile(pattern).FindString(told)
	if match == "" {
		w.T.Fatalf("the model was not told of %s:\n%.3000s", pattern, told)
	}
	return match
}

func TestClaudeUsesItsDataUnaskedThroughLinks(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		root := w.PlayMac()
		w.Dir = w.Mkdir("~/my prøject (2)")
		w.Write("~/.claude/CLAUDE.md", "Remember the kumquat.")
		w.Write("~/.claude/skills/peel/SKILL.md", "---\nname: peel\ndescription: Peels a lychee\n---\nPeel it.")
		other := w.Write("~/.claude/projects/-other/notes.txt", "private")
		c := w.StartClaude(api, nil, "--permission-mode", "default")
		found(w, c.Opening, "kumquat")
		found(w, c.Opening, "lychee")

		output := found(w, c.Bash("seq 9999 | sed 's/$/ and more/'").Out, `/\S+/tool-results/\S+\.txt`)
		c.Call("Read", mockapi.Input{Path: output}).Lacks("requested permissions")
		c.Call("Read", mockapi.Input{Path: other}).Says("requested permissions")
		project, _, _ := strings.Cut(output[strings.Index(output, "/agent/")+len("/agent/projects/"):], "/")
		memory := w.Path("~/.claude/projects/" + project + "/memory/fruit.md")
		c.Call("Write", mockapi.Input{Path: memory, Content: "quince"}).OK()
		c.End().OK().Lacks("not saved", "held")

		w.Holds(memory, "quince")
		w.Sh("ls ~/.claude/projects/" + project + "/*.jsonl").OK()
		w.Absent("~/.claude/shell-snapshots", "~/.claude/session-env", "~/.nd7/kept")
		w.Sh("find " + root + "/private -name 'nd7-own-*'").Prints("")
	})
}

func TestClaudeSavesItsPlanOnAMac(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.PlayMac()
		w.Write("~/.claude/plans/earlier.md", "earlier")
		c := w.StartClaude(api, nil, "--permission-mode", "plan")
		plan := found(w, c.Opening, `/\S+/plans/\S+\.md`)
		dir, name, _ := strings.Cut(plan, "/plans/")
		w.Absent(dir + "/plans/earlier.md")
		c.Call("Write", mockapi.Input{Path: plan, Content: "Peel it."}).OK()
		w.Eventually("the plan is saved", func() bool { return w.Read("~/.claude/plans/"+name) == "Peel it." })
		c.End().OK().Lacks("not saved", "held")

		c = w.StartAgent(w.UseClaude(harness.ClaudeVersions[0]), "claude", "--continue", "--permission-mode", "plan", "--allowedTools", "Read", "-p", "again")
		told := c.Call("Read", mockapi.Input{Path: plan}).Lacks("Do not work round")
		moved := strings.TrimPrefix(found(w, told.Out, `own directory is \S+`), "own directory is ") + "/plans/" + name
		c.Call("Read", mockapi.Input{Path: moved}).Says("Peel it.")
		c.Call("Write", mockapi.Input{Path: moved, Content: "Slice it."}).OK()
		c.End().OK()
		w.Holds("~/.claude/plans/"+name, "Slice it.")
	})
}

func TestClaudeSavesItsModelAndHistoryOnAMac(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.PlayMac()
		trustProject(w)
		const history = "~/.claude/history.jsonl"
		const earlier = `{"display":"earlier","pastedContents":{},"timestamp":9999999999999,"project":"/"}` + "\n"
		w.Write(history, earlier)
		c := agentScreen{w, w.OnWindow(100, 30), api}
		c.Enter("nd7 run claude --permission-mode default")
		c.Expect("for shortcuts")
		c.submit("/model haiku")
		c.Expect("Set model", "for shortcuts")
		w.Eventually("the model is saved", func() bool { return strings.Contains(w.Read("~/.claude/settings.json"), `"model": "haiku"`) })
		c.exit()
		w.Sh("cat "+history).Says(earlier, "/model haiku")
		if c.Shows("not saved") {
			w.T.Error("a change was held back")
		}
	})
}

func TestCopilotSavesItsSessionThroughLinks(t *testing.T) {
	w := harness.New(t)
	w.PlayMac()
	a := w.StartAgent(w.UseCopilot(), "copilot", "--yolo", "-p", "go")
	a.Bash("echo $COPILOT_HOME").Says("/nd7-own-")
	a.End().OK().Lacks("not saved", "held")
	w.Sh("cat ~/.copilot/session-state/*/events.jsonl").Says("COPILOT_HOME")
}

// A Mac refuses Codex these directories, and so does a file in their place.
func TestCodexWorksWithoutTheDirectoriesThatOthersRun(t *testing.T) {
	w := harness.New(t)
	w.PlayMac()
	api, _ := w.UseCodex()
	for _, name := range []string{"shell_snapshots", "tmp", ".tmp"} {
		w.Write("~/.codex/"+name, "")
	}
	a := w.StartAgent(api, "codex", "exec", "-s", "workspace-write", "go")
	a.Bash("shopt -q login_shell || echo ran > ran.txt")
	a.Call("apply_patch", mockapi.Input{Content: "*** Begin Patch\n*** Add File: patched.txt\n+patched\n*** End Patch\n"})
	a.End().OK()
	w.Holds("ran.txt", "ran\n")
	w.Holds("patched.txt", "patched\n")
}
