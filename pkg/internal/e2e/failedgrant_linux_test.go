package e2e

import (
	"net"
	"strings"
	"syscall"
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

	w.ND7(append(allow, "--listen", busy)...).Fails(1, "in use on this machine")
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

func TestAFailedGrantRenewsNoSecret(t *testing.T) {
	f := newForge(newWorkspace(t))
	f.Need("curl")
	const name = "API@forge.example"
	const request = `curl -sS -H "Authorization: Bearer $API" https://forge.example/user`
	busy := harness.Port(f.Serve("tcp", "127.0.0.1:0"))
	f.Setenv("API=" + f.token)
	s := f.Start("--secret", name)
	f.Setenv("API=another-made-up-token")
	s.Allow("--secret", name, "--listen", busy).Fails(1, "in use")
	s.Allow("--secret", name, "--secret", "UNSET@forge.example").Exits(1)
	s.Allow("--connect", "a.example:22").OK()
	s.Command(request).Says(signedIn)
	s.Allow("--secret", name).OK()
	s.Command(request).Lacks(signedIn)
}

func TestASuspendedSessionTakesAPortLater(t *testing.T) {
	w := newWorkspace(t)
	server := w.Serve("tcp", "127.0.0.1:0")
	s := w.Start()
	s.Command(helper("dial", "tcp", server)).Refused(harness.NoListener)
	w.Must(s.Process.Process.Signal(syscall.SIGSTOP))
	granted := s.Allow("--connect", harness.Port(server))
	w.Must(s.Process.Process.Signal(syscall.SIGCONT))
	granted.OK().Says("not confirmed")
	w.Eventually("the port is open", func() bool { return s.Command(helper("dial", "tcp", server)).Code == 0 })
}
