package e2e

import (
	"runtime"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAHiddenTrackedFileIsNeverCommittedAsEmptyOrDeleted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flags, live []string }{
		"a file":                      {flags: []string{"--hide", ".env"}},
		"a directory":                 {flags: []string{"--hide", "keys"}},
		"a directory, partly opened":  {flags: []string{"--hide", "keys", "--read", "keys/a/public"}},
		"a directory, opened in time": {flags: []string{"--hide", "keys"}, live: []string{"--read", "keys/a/public"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			for _, file := range []string{".env", "keys/a/private", "keys/b"} {
				w.Write(file, secret)
			}
			w.Write("keys/a/public", "text")
			w.Sh("git add . && git commit -qm secrets && git tag before").OK()
			s := w.Start(c.flags...)
			s.Said().Says("git tracks what is hidden at ~/project/" + c.flags[1])
			if c.live != nil {
				s.Allow(c.live...).OK()
				s.Command("cat keys/a/public").Prints("text")
			}
			// A Mac gives the refusal only for what git tracks in such a directory. The directory itself looks absent.
			var partlyOpenedOnAMac []string
			if runtime.GOOS == "darwin" && strings.Contains(name, "opened") {
				partlyOpenedOnAMac = []string{harness.NotFound}
			}
			for _, do := range s.Profiles() {
				do("grep -r . " + c.flags[1]).Refused(partlyOpenedOnAMac...)
				do("echo $RANDOM >> sub/file; git commit -am all; git add -A; git commit -m added")
				do("echo $RANDOM >> sub/file; git commit -m named sub/file").OK()
			}
			w.Sh("git diff --name-only before HEAD && git status --porcelain").Prints("sub/file\n")
			s.Allow("--read", c.flags[1]).OK()
			s.Command("cat .env keys/b").Prints(secret + secret)
		})
	}
}
