package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestClaudesReadFollowsLiveGrantsWithoutARestart(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Project = w.Mkdir("~/src/app")
		w.Dir = w.Project
		key := mockapi.Input{Path: w.Path("~/.ssh/id_ed25519")}
		w.Write(".env", "")
		c := w.StartClaude(api, []string{"--hide", ".env"}, allowAllTools...)
		for _, g := range []struct{ kind, path, file string }{
			{"--read", "~/notes", "~/notes/plan.txt"},
			{"--read", "~/.aws/credentials", "~/.aws/credentials"},
			{"--read", ".env", ".env"},
			{"--read", "~/src", "~/src/lib/main.txt"},
			{"--read", "~", "~/diary.txt"},
			{"--write", "~/data", "~/data/rows.txt"},
		} {
			// Claude Code does not show a file twice, so each read is of a new version.
			read := func(text string) harness.Result {
				return c.Call("Read", mockapi.Input{Path: w.Write(g.file, text+"\n")})
			}
			read("before-the-grant").Lacks("before-the-grant")
			w.ND7("allow", g.kind, g.path).OK()
			read("with-the-grant-now").OK().Says("with-the-grant-now")
			c.Call("Read", key).Lacks(harness.Secret)
			c.Call("Write", mockapi.Input{Path: w.Path(g.file), Content: "changed"}).Exits(1)
			w.Holds(g.file, "with-the-grant-now\n")
			w.ND7("revoke", g.kind, g.path).OK()
			read("after-the-revoke").Lacks("after-the-revoke")
		}
		c.Call("Write", mockapi.Input{Path: w.Path("main.txt"), Content: "one"}).OK()
		c.Bash("/bin/pwd").OK().Says(w.Project)
		c.End().OK()
		w.ND7("log").OK().Lacks("restarted")
	})
}
