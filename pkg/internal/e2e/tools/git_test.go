package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestSigningWithAnAgent(t *testing.T) {
	w := harness.Repository(t)
	w.Need("ssh-agent", "ssh-keygen")
	startAgent(w)
	w.Sh("git config --global gpg.format ssh; git config --global user.signingkey ~/.ssh/key.pub").OK()
	const sign = "git commit -q --allow-empty -S -m signed"
	s := w.Start()
	// Signing stops at the hidden public key, so the agent's socket is tried by itself too.
	listKeys := w.Sh(`echo "SSH_AUTH_SOCK=$SSH_AUTH_SOCK ssh-add -l"`).OK().Out
	s.Command(listKeys).Refused(harness.NoListener)
	s.Command(sign).Hidden(w.Path("~/.ssh/key.pub"))
	s.Allow("--preset", "ssh-agent").OK().Says("exposes the use of every key")
	s.Command(listKeys).OK()
	s.Command(sign + " && git cat-file commit HEAD").OK().Says("SSH SIGNATURE")
	s.Command("cat ~/.ssh/key").Hidden(w.Path("~/.ssh/key")).Lacks("PRIVATE KEY")
	s.Revoke("--preset", "ssh-agent").OK()
	s.Command(listKeys).Refused(harness.NoListener)
	s.Command(sign).Hidden(w.Path("~/.ssh/key.pub"))
}

// startAgent starts an ssh-agent that holds a new key, ~/.ssh/key.
func startAgent(w *harness.Workspace) {
	w.Setenv("SSH_AUTH_SOCK=" + w.Path("~/outside/agent"))
	w.Background("ssh-agent", "-D", "-a", w.Path("~/outside/agent"))
	w.Eventually("the agent listens", func() bool { return w.Sh("ssh-add -l").Code == 1 })
	w.Sh("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key && ssh-add -q ~/.ssh/key").OK()
}
