package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

func TestExitRefusesOtherUses(t *testing.T) {
	w := newWorkspace(t)
	for _, args := range [][]string{{}, {"-c"}, {"touch ran"}, {"-x", "touch ran"}, {"-c", "touch ran", "more"}, {"--help"}} {
		w.Do(w.Cmd("nd7-exec", args...)).Fails(2, "usage: nd7-exec -c COMMAND")
	}
	// A session beside it does not count.
	s := w.Start()
	w.Do(w.Cmd("nd7-exec", "-c", "touch ran")).Fails(126, "nd7-exec: not inside an nd7 session")
	w.Absent("ran")
	s.Command("touch ran").OK()
}

func TestExitIsNoWiderFromInsideACommand(t *testing.T) {
	w := newWorkspace(t)
	w.Sh("mkfifo go").OK()
	s := w.Start()
	s.Command("(read x < go; nd7-exec -c 'touch nested ~/outside/a'; echo $? > status) >/dev/null 2>&1 &").OK()
	s.Allow(w.Outside).OK()
	w.Sh("echo > go").OK()
	w.Eventually("the job has ended", func() bool { return w.Read("status") != "" })
	w.Holds("status", "1\n")
	w.Holds("nested", "")
	w.Absent("~/outside/a")
	s.Command("nd7-exec -c 'touch ~/outside/a'").OK()
}

func TestExitKeepsSessionsApart(t *testing.T) {
	w := newWorkspace(t)
	wide, narrow := w.Start(), w.Start()
	wide.Allow(w.Outside).OK()
	wide.Command("touch ~/outside/wide").OK()
	narrow.Command("touch ~/outside/narrow").Refused()
	w.Absent("~/outside/narrow")
}

func TestOnlyASeamsBuildHasSeams(t *testing.T) {
	w := newWorkspace(t)
	for _, binary := range []string{"nd7", "nd7-exec"} {
		for build, want := range map[string]bool{w.Bin: true, w.PlainBin(): false} {
			data, err := os.ReadFile(filepath.Join(build, binary))
			w.Must(err)
			for _, seam := range []string{"ND7_SESSIONS_DIR", "ND7_TEST_"} {
				if bytes.Contains(data, []byte(seam)) != want && (binary == "nd7" || !want) {
					t.Errorf("%s/%s has %s: %v", build, binary, seam, !want)
				}
			}
		}
	}
}

func TestExitIsLikeAnExec(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	s.Command("exit 7").Exits(7)
	s.Command("kill -TERM $$").Exits(128 + 15)
	s.Floor("echo in | nd7-exec -c 'cat; echo err >&2' 2>err").OK().Prints("in\n")
	w.Holds("err", "err\n")
	s.Floor("mkdir sub; cd sub; umask 027; ulimit -Sn 200; X='a b' nd7-exec -c 'pwd; umask; ulimit -Sn; echo $X; echo five >&5' 5>&1").
		OK().Prints(w.Path("sub") + "\n0027\n200\na b\nfive\n")
	s.Floor(`nd7-exec -c 'trap "echo caught; exit 3" USR1; touch ready; while :; do sleep 0.05; done 2>/dev/null' &
		until [ -e ready ]; do sleep 0.01; done; kill -USR1 $!; wait $!`).Exits(3).Says("caught")
}

func TestBackgroundJobsOutliveTheirCommand(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	gone := w.WatchFIFO("alive")
	s.Command("sleep 600 >alive 2>&1 & echo $! > pid").OK()
	gone(func() { s.Command("kill $(cat pid)").OK() })
}

func TestAnyCommandTextArrivesWhole(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	const longest = 128<<10 - 1 // Linux's limit on one argument; macOS allows more
	random := rand.New(rand.NewPCG(7, 7))
	awkward := []string{"'", `"`, "\\", "\n", "$(", "`", "!", "*", "é", "\xff", "\r", " ", "-c", "\x01", "\x7f"}
	const head = `printf %s "$BASH_EXECUTION_STRING" > got; exit` + "\n"
	for i := range 40 {
		size := len(head) + random.IntN(1<<(i%17+1))
		if i == 0 || size > longest {
			size = longest
		}
		text := []byte(head)
		for len(text) < size {
			text = append(append(text, byte(1+random.IntN(255))), awkward[random.IntN(len(awkward))]...)
		}
		w.Write("sent", string(text[:size]))
		s.Floor(`IFS= read -r -d '' text < sent; nd7-exec -c "$text"`).OK()
		if w.Read("got") != w.Read("sent") {
			t.Fatalf("case %d, of %d bytes, arrived changed", i, size)
		}
	}
}

func TestStartUpCheck(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ breakIt, cause string }{
		"group-writable":           {"chmod g+w nd7-exec", "can be changed by other users"},
		"world-writable directory": {"chmod o+w .", "can be changed by other users"},
		"a symlink":                {"mv nd7-exec real; ln -s real nd7-exec", "not a regular file"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.OwnBinaries("~/it's bin")
			w.Sh(fmt.Sprintf("cd %s && %s", shellword.Join(w.Bin), c.breakIt)).OK()
			refused := w.Run("touch ran").Fails(125, c.cause)
			w.Absent("ran")
			_, fix, _ := strings.Cut(refused.Err, "\n")
			w.Sh(fix).OK()
			w.Run("nd7-exec -c 'touch ran'").OK()
		})
	}
	t.Run("missing, or another user's", func(t *testing.T) {
		w := newWorkspace(t)
		w.OwnBinaries("~/bin")
		if exit := filepath.Join(w.Bin, "nd7-exec"); os.Getuid() == 0 {
			w.Must(os.Chown(exit, 12345, -1))
			w.Run("true").Fails(125, "belongs to another user").Says("sudo chown root " + exit)
		}
		w.Sh("rm ~/bin/nd7-exec").OK()
		w.Run("true").Fails(125, "nd7-exec is missing")
	})
}
