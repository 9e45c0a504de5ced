package agents

import (
	"net"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// unusedPort returns a port that nothing on the machine has.
func unusedPort(w *harness.Workspace) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.Must(l.Close())
	return harness.Port(l.Addr().String())
}

func requireUnused(w *harness.Workspace, port string) {
	w.T.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:"+port)
	w.Must(err)
	w.Must(l.Close())
}

func TestAFailedGrantChangesNothing(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	w.Setenv("MADE_UP_TOKEN=" + secret)
	busy := harness.Port(w.Serve("tcp", "127.0.0.1:0"))
	free := unusedPort(w)
	c := w.StartClaude(api, nil)
	record := "~/.nd7/sessions/" + c.PID + "/record.json"
	before := w.Read(record)
	allow := []string{"allow", "--restart", "--save", "--env", "MADE_UP_TOKEN", "--create", "~/new/deep", "--listen", free}

	w.ND7(append(allow, "--listen", busy+":"+busy)...).Fails(1, "in use on this machine")
	w.Holds(record, before)
	w.Absent("~/new", "~/.nd7/config.yaml")
	requireUnused(w, free)

	const shared = "projects:\n  - path: ~/project\n    write: &shared [~/outside]\n"
	w.Write("~/.nd7/config.yaml", shared)
	w.ND7(allow...).Fails(1, "anchor")
	w.Holds(record, before)
	w.Holds("~/.nd7/config.yaml", shared)
	w.Absent("~/new")
	requireUnused(w, free)
	c.Bash("echo token=$MADE_UP_TOKEN.").Says("token=.").Lacks("has restarted you")

	w.Write("~/.nd7/config.yaml", "")
	w.ND7(allow...).OK().Says("saved in")
	c.Resumed()
	c.Bash("echo token=$MADE_UP_TOKEN.").Says("token=" + secret)
	if log := w.ND7("log").OK().Out; strings.Count(log, " grant ") != 1 || strings.Count(log, "restarted") != 1 {
		t.Errorf("the log has not one grant and one restart:\n%s", log)
	}
}
