package agents

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestTheUsersFileInTmpGetsAHint(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		dir, err := os.MkdirTemp("/tmp", "shots-")
		w.Must(err)
		w.T.Cleanup(func() { _ = os.RemoveAll(dir) })
		shot := w.Write(dir+"/shot.png", "pixels")
		c := w.StartClaude(api, nil, allowAllTools...)
		c.Call("Read", mockapi.Input{Path: shot}).Hidden(shot).Says("nd7 allow --read " + shot)
		c.Bash("cat " + shot).Hidden(shot).Says("nd7 allow --read " + shot)
		c.Call("Read", mockapi.Input{Path: dir + "/absent.png"}).Exits(1).Lacks("nd7 refused")
		c.Bash("cat " + dir + "/absent.png").Exits(1).Lacks("nd7 refused")
		w.ND7("allow", "--read", shot).OK()
		c.Bash("cat " + shot).OK().Says("pixels")
		c.End().OK()
	})
}

func TestClaudeStartsReducedWithAnUnwritableTempDir(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		startWithUnwritableTemp(w, api, "settings", []string{"--reduced"})
	})
}
