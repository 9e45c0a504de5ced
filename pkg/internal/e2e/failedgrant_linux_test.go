package e2e

import (
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAFailedGrantRenewsNoSecret(t *testing.T) {
	harness.OnePass(t)
	f := harness.NewForge(newWorkspace(t))
	f.Need("curl")
	const name = "API@forge.example"
	const request = `curl -sS -H "Authorization: Bearer $API" https://forge.example/user`
	busy := harness.Port(f.Serve("tcp", "127.0.0.1:0"))
	f.Setenv("API=" + f.Token)
	s := f.Start("--secret", name)
	f.Setenv("API=another-made-up-token")
	s.Allow("--secret", name, "--listen", busy+":"+busy).Fails(1, "in use")
	s.Allow("--secret", name, "--secret", "UNSET@forge.example").Exits(1)
	s.Allow("--connect", "a.example:22").OK()
	s.Command(request).Says(harness.SignedIn)
	s.Allow("--secret", name).OK()
	s.Command(request).Lacks(harness.SignedIn)
}

func TestASuspendedSessionTakesAPortLater(t *testing.T) {
	harness.OnePass(t)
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
