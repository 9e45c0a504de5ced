package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestASessionIsShownAndChosenByItsName(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	s := w.Start("--name", "fix", "--undo")
	other := w.Start("--undo")
	title := "session " + s.PID + ` "fix"`
	s.Said().Says(title + " is sandboxed")
	other.Said().Says("session " + other.PID + " is sandboxed")
	w.ND7("status").OK().Says(title + " (~/project)")
	w.ND7("status", "--json").OK().Says(`"name": "fix"`).Lacks(`"name": ""`)
	w.ND7("allow", w.Outside).Fails(1, "choose one").Says("--session " + s.PID + "  # fix: ")
	w.ND7("__complete", "undo", "--session", "").OK().Says("fix\n", other.PID+"\n")

	w.ND7("allow", "--session", "fix", w.Outside).OK().Says(title)
	s.Command("touch " + w.Outside + "/granted").OK()
	other.Command("touch " + w.Outside + "/refused").Refused()
	w.ND7("why", "write", w.Outside+"/new", "--session", "fix").OK()
	w.ND7("policy", "--session", "fix").OK().Says("nd7 allow")
	w.ND7("approve", "--session", "fix").OK()
	w.ND7("revoke", "--session", "fix", w.Outside).OK()
	s.Command("touch " + w.Outside + "/late").Refused()
	w.ND7("allow", "--session", "fix", "--host", "a.example").OK()
	s.End().OK().Says("nd7 run --name fix ")

	w.ND7("allow", "--save", "--session", "fix", w.Outside).Fails(1, "no session fix is running")
	w.ND7("log", "--session", "fix").OK().Says(title)
	w.ND7("log", "--session", "fix", "--json").OK().Says(`"name":"fix"`)
	w.ND7("checkpoints", "--session", "fix").OK().Says(title).Lacks("session " + other.PID)
	w.ND7("checkpoints", "--json").OK().Says(`"name": "fix"`)
	w.ND7("log", "--session", "none").Fails(1, "no session none")
	w.ND7("diff", "--session", "none").Fails(1, "session none has no checkpoints")
	for _, bad := range []string{"", "a b", "../a", "a\x1b[2J", strings.Repeat("a", 65)} {
		w.ND7("run", "--name", bad, "true").Exits(2).Says("is not a name").Lacks("\x1b")
		w.ND7("log", "--session", bad).Exits(2).Says("is not a name").Lacks("\x1b")
	}
	w.ND7("run", "--name", "12", "true").Exits(2).Says("could be a pid")
}

func TestSessionsWithTheSameName(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	project := w.Dir
	w.Dir = w.Mkdir("~/other")
	far := w.Start("--name", "fix", "--undo")
	far.Command("touch far").OK()
	w.Dir = project
	w.RunWithUndo("touch unnamed").OK()
	w.ND7("log", "--session", "fix").OK().Says("session " + far.PID)
	w.ND7("undo", "--yes", "--session", "fix").Fails(1, "session fix has no checkpoints in ~/project")
	w.Holds("~/other/far", "")

	w.RunWithUndo("touch first", "--name", "fix").OK()
	w.RunWithUndo("touch second; exit 3", "--name", "fix").Exits(3)
	w.ND7("log", "--session", "fix").OK().Says("exit status 3")
	w.ND7("diff", "--session", "fix").OK().Says("second").Lacks("first")
	w.ND7("allow", "--session", "fix", w.Outside).OK().Says("session " + far.PID)

	near := w.Start("--name", "fix", "--undo")
	w.RunWithUndo("true", "--name", "fix").OK()
	for _, command := range []string{"log", "diff"} {
		w.ND7(command, "--session", "fix").OK().Says("session " + near.PID)
	}
	w.ND7("allow", "--session", "fix", w.Outside).OK().Says("session " + near.PID)

	twin := w.Start("--name", "fix", "--undo")
	for _, command := range []string{"log", "undo", "approve", "policy"} {
		w.ND7(command, "--session", "fix").Fails(1, "choose one").Says("--session "+near.PID, "--session "+twin.PID).Lacks("--session " + far.PID)
	}
}

func TestASessionHasItsWorktreesName(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	project := w.Dir
	w.Sh("git worktree add -q ~/tree && git worktree add -q --detach ~/'no name' && git worktree add -q --detach ~/42").OK()
	for _, dir := range []string{project, "~/no name", "~/42"} {
		w.Dir = w.Path(dir)
		w.ND7("run", "true").OK().Says(" is sandboxed").Lacks(`" is sandboxed`)
	}
	w.Dir = w.Mkdir("~/tree/sub")
	w.ND7("run", "--name", "given", "true").OK().Says(`"given" is sandboxed`)
	w.RunWithUndo("touch made").OK().Says(`"tree" is sandboxed`)

	w.Dir = w.Mkdir("~/other")
	w.ND7("undo", "--yes", "--session", "tree").Fails(1, "has no checkpoints")
	w.Dir = project
	undone := w.ND7("undo", "--yes", "--session", "tree").OK()
	w.Absent("~/tree/sub/made")
	takeBack(w, undone)
	w.Holds("~/tree/sub/made", "")
}

func TestAWorkspacesSessionIsChosenFromItsOrigin(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	s := w.Start("--workspace", "try", "--undo")
	title := "session " + s.PID + ` "try"`
	w.ND7("status").OK().Says(title + " (~/project, workspace try)")
	var status struct {
		Sessions []struct {
			Name, Project string
			Workspace     struct{ Name, Dir string }
		}
	}
	w.Must(json.Unmarshal([]byte(w.ND7("status", "--json").OK().Out), &status))
	listed, origin := status.Sessions[0], w.Dir
	if listed.Name != "try" || listed.Project != origin || listed.Workspace.Name != "try" {
		t.Errorf("the status is %+v", listed)
	}
	for _, dir := range []string{listed.Workspace.Dir, origin + "/sub", origin} {
		w.Dir = dir
		w.ND7("allow", w.Outside).OK().Says(title)
	}
	s.Command(addServer).OK()
	s.End().OK()
	w.ND7("log").OK().Says(title)
	w.ND7("status").OK().Says("held in ~/project, workspace try")
	w.Pending().Says(serverLine)
	w.Dir = w.Mkdir("~/other")
	w.Pending().Lacks(serverLine)
}

func TestUndoInAWorkspaceLeavesItsOriginAlone(t *testing.T) {
	harness.OnePass(t)
	for name, dir := range map[string]string{"at the top": "~/project", "below it": "~/project/sub"} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Dir = w.Path(dir)
			ended := w.RunWithUndo("touch copied both", "--workspace", "try").OK()
			inCopy := strings.TrimSpace(w.Sh("dirname $(find ~/.nd7-workspaces -name copied)").OK().Out)
			w.RunWithUndo("touch real both", "--name", "try").OK()
			w.ND7("diff").OK().Says("real").Lacks("copied")
			w.Sh(regexp.MustCompile("nd7 diff[^`]*").FindString(ended.Err)).OK().Says("copied").Lacks("real")
			w.ND7("checkpoints", "--session", "try").OK().Says(".nd7-workspaces")

			undone := w.ND7("undo", "--yes", "--session", "try", "both").OK()
			w.Absent(inCopy + "/both")
			w.Holds(inCopy+"/copied", "")
			takeBack(w, undone)
			w.Holds(inCopy+"/both", "")

			w.Sh("rm ~/.nd7/logs/*").OK()
			w.ND7("diff", "--session", "try").OK().Says("copied").Lacks("real")
			w.ND7("undo", "--yes", "--session", "try", "copied").OK()
			w.Absent(inCopy + "/copied")
			w.Holds(dir+"/both", "")
			w.Holds(dir+"/real", "")
		})
	}
}

// takeBack runs the command with which an undo says that it is taken back.
func takeBack(w *harness.Workspace, undone harness.Result) {
	w.T.Helper()
	command, _, _ := strings.Cut(undone.Says("takes this back").Err, "` takes this back")
	w.Sh(command[strings.LastIndex(command, "`")+1:] + " --yes").OK()
}
