package tools

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestGPGSignsAndExportsNoKey(t *testing.T) {
	w := harness.Repository(t)
	w.Need("gpg", "gpgconf", "gpg-agent")
	w.Run("true", "--preset", "gpg").Fails(125, "no keys to sign with")
	t.Cleanup(func() {
		stop := exec.Command("gpgconf", "--kill", "gpg-agent") // The workspace's own commands have ended with the test.
		stop.Env = w.Env
		w.Must(stop.Run())
	})
	w.Sh("gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.com>' ed25519 sign never && gpg -k").OK()
	w.Write("~/.gnupg/gpg.conf", "digest-algo SHA384\npassphrase "+secret+"\n")
	const (
		sign   = "git commit -qS --allow-empty -m signed"
		export = "gpg --batch --armor --export-secret-keys"
	)
	w.Sh(export).OK().Says("PRIVATE KEY")
	without := w.Start()
	without.RunWithHook(sign).Says("nd7 run --preset gpg")
	without.End()

	w.Sh("gpgconf --kill gpg-agent").OK()
	s := w.Start("--preset", "gpg")
	for _, do := range s.Profiles() {
		do(sign + " && git verify-commit HEAD").OK().Says("Good signature")
		do(export).Says("Forbidden").Lacks("PRIVATE KEY")
		do("GNUPGHOME=~/.gnupg " + export).Lacks("PRIVATE KEY")
		do("cat ~/.gnupg/private-keys-v1.d/*").Hidden(w.Path("~/.gnupg/private-keys-v1.d"))
		do(`cat "$GNUPGHOME/gpg.conf"`).OK().Says("SHA384").Lacks(secret)
	}
	socket := func(name string) string {
		return helper("dial", "unix", strings.TrimSpace(w.Sh("gpgconf --list-dirs "+name).OK().Out))
	}
	s.Command(socket("agent-socket")).Refused("no such file or directory")
	w.Sh("git verify-commit HEAD").OK()
}
