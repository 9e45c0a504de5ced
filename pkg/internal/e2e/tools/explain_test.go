package tools

import (
	"runtime"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestEachToolsRefusalIsUnderstood(t *testing.T) {
	w := harness.Repository(t)
	w.Need("python3", "node", "zsh", "curl", "ruby")
	w.Write("~/outside/old", "")
	port := harness.Port(w.Serve("tcp", "127.0.0.1:0"))
	socket := w.Serve("unix", w.Path("~/outside/s"))
	w.Mkdir("~/.config")
	s := w.Start()
	outside := "--write " + w.Outside + " --session"
	for script, want := range map[string]string{
		`echo > "$HOME/outside/a b"`:                            outside,
		"zsh -c 'echo > ~/outside/a'":                           outside,
		"sh -c 'echo > ../outside/a'":                           outside,
		"cp .git/HEAD ~/outside/a":                              outside,
		"cd ~ && cd outside && touch a":                         outside,
		"cd .git && cd .. && cd ../outside && touch a":          outside,
		"tar cf ~/outside/a.tar .git/HEAD":                      outside,
		"touch ~/.config/new":                                   "--write " + w.Path("~/.config/new"),
		"rm ~/outside/old":                                      outside,
		"ln -sf ~/outside out; touch out/a":                     outside,
		"echo > ~/outside/old":                                  "--write " + w.Outside + "/old --session",
		"mkdir ~/made":                                          "--create --write " + w.Path("~/made"),
		`python3 -c "open('$HOME/outside/a', 'w')"`:             outside,
		`node -e "fs.writeFileSync('$HOME/outside/a', '')"`:     outside,
		`ruby -e "File.write('$HOME/outside/a', '')"`:           outside,
		"curl -sS http://localhost:" + port:                     "--connect " + port,
		helper("dial", "tcp", "127.0.0.1:"+port):                "--connect " + port,
		helper("dial", "unix", socket):                          "--connect " + socket,
		"echo 'git@a.example: Permission denied (publickey).'":  "--preset git-ssh",
		"echo 'ssh: connect to host a.example port 22: Failed'": "--preset git-ssh --connect a.example:22",
	} {
		if runtime.GOOS == "darwin" && strings.HasPrefix(script, "tar ") {
			continue // The tar of macOS is bsdtar, whose message has no errno text to recognize.
		}
		if r := s.RunWithHook(script).Says(want); !strings.Contains(r.Err, want) {
			t.Errorf("%s: the user was told %q", script, r.Err)
		}
	}
	s.RunWithHook("touch ~/.nd7/a").Lacks("nd7 allow")
	s.RunWithHook("echo nothing is wrong").Prints("")
	w.ND7("status").Says("no live grants")
}
