package mac

import (
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// nd7 keeps sessions from writing the user's cache of xcrun, and has its own git ignore it. This shows whether that is needed, and enough.
func TestXcrunObeysItsCacheUnlessItIsToldNotTo(t *testing.T) {
	w := harness.New(t)
	w.Need("xcrun")
	cache := w.Path("xcrun_db")
	w.Setenv("xcrun_db=" + cache)
	if used := strings.TrimSpace(w.Sh("xcrun --show-cache-path").OK().Out); used != cache {
		t.Fatalf("xcrun uses %s, and this test changes no cache but its own", used)
	}
	git := strings.TrimSpace(w.Sh("/usr/bin/git --version >/dev/null && xcrun --find git").OK().Out)
	// The cache is binary, so the stand-in gets a path of the same length.
	short, err := os.MkdirTemp("/var/tmp", "nd7-")
	w.Must(err)
	t.Cleanup(func() { w.Must(os.RemoveAll(short)) })
	standIn := short + strings.Repeat("/", len(git)-len(short+"git")) + "git"
	w.Must(os.Chmod(w.Write(standIn, "#!/bin/sh\necho the stand-in\n"), 0o700))
	w.Write(cache, strings.ReplaceAll(w.Read(cache), git, standIn))
	w.Sh("/usr/bin/git --version").Says("the stand-in")
	w.Sh("xcrun_nocache=1 /usr/bin/git --version").OK().Says("git version")
}

func TestASessionHasItsOwnFoldersWhereAppleAsksForThem(t *testing.T) {
	w := harness.New(t)
	w.Need("xcrun")
	s := w.Start()
	for _, ask := range []string{"getconf DARWIN_USER_TEMP_DIR", "getconf DARWIN_USER_CACHE_DIR", `dirname "$(xcrun --show-cache-path)"`} {
		users := strings.TrimSpace(w.Sh(ask).OK().Out)
		s.Command(`touch "$(` + ask + `)/made"`).OK()
		s.Command("mktemp " + users + "/nd7-test.XXXXXX").Refused()
	}
}

// nd7 gives agents a ps of its own, and switches off the sandboxes of other programs, because of these two.
func TestNeitherSetuidNorASecondProfileWorksInASession(t *testing.T) {
	w := harness.New(t)
	w.Need("sandbox-exec")
	s := w.Start()
	for _, script := range []string{"/bin/ps -p $$", "sandbox-exec -p '(version 1) (allow default)' /usr/bin/true"} {
		w.Sh(script).OK()
		s.Command(script).Refused()
	}
}

func TestTheSystemLogShowsARefusal(t *testing.T) {
	w := harness.New(t)
	w.Need("sandbox-exec")
	s := w.Start()
	for script, logged := range map[string]string{"touch ~/outside/file": w.Outside + "/file", "security find-generic-password -s nd7-test": "com.apple.SecurityServer"} {
		w.Eventually("nd7 has logged "+logged, func() bool {
			s.Command(script)
			return strings.Contains(w.ND7("log").Out, logged)
		})
	}
}

// Port 443 has the same rule. Seatbelt does not take the mapped address for localhost, so that stands for another host.
func TestAPortThatIsClosedOnLocalhostIsOpenElsewhere(t *testing.T) {
	w := harness.New(t)
	w.Need("sandbox-exec", "node")
	port := harness.Port(w.Serve("tcp", "127.0.0.1:0"))
	dial := func(host string) string {
		return `node -e 'net.connect(` + port + `, "` + host + `").on("data", () => process.exit())'`
	}
	w.Sh(dial("127.0.0.1") + " && " + dial("::ffff:127.0.0.1")).OK()
	s := w.Start("--connect", "elsewhere.test:"+port)
	s.Command(dial("127.0.0.1")).Refused("EPERM")
	s.Command(dial("::ffff:127.0.0.1")).OK()
}
