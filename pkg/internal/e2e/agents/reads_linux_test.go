package agents

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

const withFileTools = " claude go --permission-mode acceptEdits --allowedTools Read,Grep,Glob,Edit,Write"

func (c agentScreen) requireBoxes(want int) {
	c.T.Helper()
	if got := strings.Count(c.ND7("log").OK().Out, " answer "); got != want {
		c.T.Errorf("the user has given %d answers, want %d", got, want)
	}
}

func TestClaudesFirstReadSucceedsAfterOneKey(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		for _, dir := range []string{"read", "grep", "glob", "edit", "refused", "denied"} {
			w.Write("~/"+dir+"/src/"+dir+".txt", "in-"+dir+"\n")
			w.Write("~/"+dir+"/.env", "in-"+harness.Secret)
			w.Sh("git init -q ~/" + dir).OK()
		}
		c := onScreen(w, api, "nd7 run"+withFileTools+" --disallowedTools 'Read(~/denied/**)'")
		c.call("Read", mockapi.Input{Path: w.Path("~/read/src/read.txt")})
		c.Answer("y", "Refused: read ~/read/src/read.txt", "--read ~/read ")
		c.told("in-read")
		c.call("Grep", mockapi.Input{Pattern: "in-", Dir: w.Path("~/grep")})
		c.Answer("y", "--read ~/grep ")
		if turn := c.told("grep.txt"); strings.Contains(turn.Text, ".env") {
			w.T.Errorf("the search read a secret: %s", turn.Text)
		}
		c.call("Glob", mockapi.Input{Pattern: w.Path("~/glob/**/*.txt")})
		c.Answer("y", "--read ~/glob ")
		c.told("glob.txt")
		c.call("Read", mockapi.Input{Path: w.Path("~/refused/src/refused.txt")})
		c.Answer("n", "--read ~/refused ")
		c.told("has said no")

		c.call("Grep", mockapi.Input{Pattern: "in-", Dir: w.Home})
		c.told("is closed, so a listing or a search can miss")
		c.call("Read", mockapi.Input{Path: w.Path("~/denied/src/denied.txt")})
		c.told("denied by your permission settings")
		c.call("Read", mockapi.Input{Path: w.Path("~/edit/typo.txt")})
		c.told("does not exist")
		c.call("Edit", mockapi.Input{Path: w.Path("~/edit/typo.txt"), Old: "in", New: "out"})
		c.told("does not exist")
		c.requireBoxes(4)

		c.call("Edit", mockapi.Input{Path: w.Path("~/edit/src/edit.txt"), Old: "in", New: "out"})
		c.Answer("y", "--write ~/edit ", "Yes restarts")
		c.resumed("has granted --write " + w.Path("~/edit"))
	})
}

func TestClaudeStillAsksAboutAReadThatND7HasGranted(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	file := w.Write("~/notes/plan.txt", "the-plan\n")
	c := onScreen(w, api, "nd7 run claude go --permission-mode default")
	c.call("Read", mockapi.Input{Path: file})
	c.Answer("y", "--read ~/notes")
	c.confirm("Do you want to proceed")
	c.told("the-plan")
}

// A Mac takes the same path through nd7, but the one that the tests play refuses nothing.
func TestClaudesReadRestartsAfterOnePromptWithoutMounts(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	plan, list := w.Write("~/notes/plan.txt", "the-plan\n"), w.Write("~/lists/list.txt", "the-list\n")
	c := onScreen(w, api, "nd7 run --reduced --ask"+withFileTools)
	c.call("Read", mockapi.Input{Path: plan})
	c.Answer("y", "--read ~/notes", "Yes restarts")
	c.resumed("has granted --read " + w.Path("~/notes"))
	c.call("Read", mockapi.Input{Path: plan})
	c.told("the-plan")

	c.bash("cat " + list)
	c.Answer("y", "--read ~/lists", "nd7 then restarts")
	c.told("Try again")
	c.call("Read", mockapi.Input{Path: list})
	c.resumed("has granted --read " + w.Path("~/lists"))
	c.call("Read", mockapi.Input{Path: list})
	c.told("the-list")
}

func TestHeadlessClaudeIsToldTheLineThatLiftsARead(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		read := mockapi.Input{Path: w.Write("~/notes/plan.txt", "the-plan\n")}
		c := w.StartHeadless(api, nil, "--allowedTools", "Read")
		if !strings.Contains(c.Opening, "home directory is closed") {
			w.T.Error("the model was not told that the home directory is closed")
		}
		w.RunSuggestion(c.Call("Read", read).Says("nd7 allow --read " + w.Path("~/notes") + " --session").Lacks("only Bash"))
		c.Call("Read", read).Says("the-plan")
		c.Call("Read", mockapi.Input{Path: w.Write("~/todo.txt", "")})
		c.End().OK().Says("nd7 allow --save --read " + w.Path("~/todo.txt"))
	})
}

func TestClaudeAttachesADroppedImageAfterOneKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, version, flags string
		mac                  bool
	}{
		{name: "namespaces", version: harness.ClaudeVersions[0]},
		{name: "an earlier release", version: harness.ClaudeVersions[1]},
		{name: "reduced", version: harness.ClaudeVersions[0], flags: "--reduced"},
		{name: "a Mac", version: harness.ClaudeVersions[0], mac: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorkspace(t)
			api := w.UseClaude(c.version)
			if c.mac {
				w.PlayMac()
			}
			temp, err := os.MkdirTemp("/tmp", "drop")
			w.Must(err)
			t.Cleanup(func() { w.Must(os.RemoveAll(temp)) })
			shot := w.Write("~/Desktop/Screenshot 2026-01-02 at 9.41.00\u202fAM.png", harness.PNG)
			link := url.URL{Scheme: "file", Path: w.Write("~/Pictures/b c.png", harness.PNG)}
			s := onScreen(w, api, "nd7 run "+c.flags+" claude go")
			s.endTurn()
			s.Paste(fmt.Sprintf("%s %s %s ", strings.ReplaceAll(shot, " ", `\ `), link.String(), w.Write(temp+"/c.png", harness.PNG)))
			s.Answer("y", "Image: ~/Desktop/Screenshot", "Image: ~/Pictures/b c.png")
			s.Expect("[Image #3]")
			s.submit("what-is-this")
			if turn := s.told("what-is-this"); turn.Images != 3 || strings.Contains(turn.Text+turn.Earlier, "has restarted you") {
				t.Errorf("the model got %d images, with %.3000s", turn.Images, turn.Text)
			}
			w.ND7("status").OK().Lacks("Desktop")
		})
	}
}

func TestEachAgentWithHooksIsToldOfARefusedRead(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*harness.Workspace) *harness.Agent{
		"codex": func(w *harness.Workspace) *harness.Agent {
			api, _ := w.UseCodex()
			return w.StartAgent(api, "codex", "exec", "--skip-git-repo-check", "-s", "danger-full-access", "go")
		},
		"copilot": func(w *harness.Workspace) *harness.Agent {
			return w.StartAgent(w.UseCopilot(), "copilot", "--yolo", "-p", "go")
		},
		"opencode": func(w *harness.Workspace) *harness.Agent {
			return w.StartAgent(w.UseOpenCode(), "opencode", "run", "--auto", "go")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			list, plan := w.Write("~/lists/list.txt", "the-list\n"), mockapi.Input{Path: w.Write("~/notes/plan.txt", "the-plan\n")}
			a := start(w)
			a.Bash("cat " + list).Says("nd7 allow --read " + w.Path("~/lists"))
			if name != "codex" { // It reads only through its shell.
				a.Call("Read", mockapi.Input{Path: w.Path("~/notes/typo.txt")}).Lacks("nd7 refused")
				a.Call("Read", plan).Says("nd7 allow --read " + w.Path("~/notes"))
				w.ND7("allow", "--read", w.Path("~/notes")).OK()
				a.Call("Read", plan).Says("the-plan")
			}
			a.End().OK()
		})
	}
}
