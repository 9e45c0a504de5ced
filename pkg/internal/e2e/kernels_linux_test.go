package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// eachABI runs a test with Landlock capped at the ABIs that most machines have, and at the kernel's own.
func eachABI(t *testing.T, test func(w *harness.Workspace, abi int)) {
	t.Parallel()
	for _, abi := range []int{2, 4, 6, 10} {
		t.Run(fmt.Sprint("ABI", abi), func(t *testing.T) {
			w := newWorkspace(t)
			w.Setenv(fmt.Sprint("ND7_TEST_MAX_ABI=", abi))
			test(w, min(abi, harness.ABI()))
		})
	}
}

func TestEveryGuaranteeHoldsOnOlderKernels(t *testing.T) {
	eachABI(t, func(w *harness.Workspace, abi int) {
		const gap = "nd7 has to find and mask each socket outside"
		for _, r := range []harness.Result{allGuaranteesHold(w), w.Run("true").OK()} {
			if strings.Contains(r.Out+r.Err, gap) != (abi < 9) {
				w.T.Errorf("on ABI %d nd7 said %s%s", abi, r.Out, r.Err)
			}
		}
	})
}

func TestNewAndRenamedSocketsAreOutOfReach(t *testing.T) {
	eachABI(t, func(w *harness.Workspace, _ int) {
		w.Serve("unix", w.Path("~/outside/temporary"))
		w.Sh("mv ~/outside/temporary ~/outside/renamed").OK()
		s := w.Start(harness.OpenHome)
		w.Mkdir("~/new directory")
		late, own := w.Serve("unix", w.Path("~/new directory/a b")), w.Serve("unix", w.Path("own"))
		s.Command(helper("dial", "unix", late)).Refused()
		w.Eventually("the socket is masked under the floor too", func() bool { return s.Floor(helper("dial", "unix", late)).Code != 0 })
		for _, do := range s.Profiles() {
			do(helper("dial", "unix", own)).OK()
			do(helper("dial", "unix", w.Path("~/outside/renamed"))).Refused()
		}
		w.Sh("ln ~/outside/renamed ~/outside/hardlink").OK()
		s.Command(helper("dial", "unix", w.Path("~/outside/hardlink"))).Refused()
		s.Allow("--connect", late).OK()
		s.Command(helper("dial", "unix", late)).OK()
		w.Sh(helper("dial", "unix", w.Path("~/outside/renamed"))).OK()
	})
}

var (
	truncateByName   = harness.NewHelper("truncate", func(args []string) error { return os.Truncate(args[0], 0) })
	truncateReadOnly = harness.NewHelper("truncate-read-only", func(args []string) error {
		_, err := os.OpenFile(args[0], os.O_RDONLY|os.O_TRUNC, 0)
		return err
	})
)

// Landlock controls truncation only from ABI 3 on, and two of these methods do
// not open the file for writing.
func TestAReadOnlyFileCannotBeTruncated(t *testing.T) {
	eachABI(t, func(w *harness.Workspace, abi int) {
		for _, reduced := range []bool{false, true} {
			s := w.Start(fmt.Sprint("--reduced=", reduced))
			for _, do := range s.Profiles() {
				for method, opensForWriting := range map[string]bool{
					`truncate -s 0 %s`:         true,
					truncateByName() + " %s":   false,
					truncateReadOnly() + " %s": false,
				} {
					readOnly := w.Write("~/outside/file", "kept")
					do("cat " + readOnly).OK().Prints("kept")
					do(fmt.Sprintf(method, readOnly)).Refused()
					w.Holds(readOnly, "kept")

					// Without namespaces or ABI 3, seccomp refuses the method for every
					// file, so the control has to run outside the session.
					control := do
					if reduced && abi < 3 && !opensForWriting {
						control = w.Sh
					}
					writable := w.Write("file", "lost")
					control(fmt.Sprintf(method, writable)).OK()
					w.Holds(writable, "")
				}
			}
		}
	})
}

func TestTheFloorCannotSignalItsPipeline(t *testing.T) {
	eachABI(t, func(w *harness.Workspace, _ int) {
		w.Sh(`nd7 run bash -c 'trap "echo own" USR1; sleep 600 & kill $!; kill -USR1 0' | { cat; echo alive; }`).OK().Prints("own\nalive\n")
		// Each would hold the pipe for ten minutes if its group were not signalled.
		w.Run(`timeout 0.1 sh -c 'sleep 600; :' | cat; nd7-exec -c 'timeout 0.1 sh -c "sleep 600; :"' | cat`).OK()
		w.Run(`kill -TERM 0; sleep 600`).Exits(143)
	})
}

func TestWithNoListenerGroupSignalsAreRefused(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("ND7_TEST_MAX_ABI=4")
	w.Sh(helper("with-listener", w.Bin+"/nd7", "run", "bash", "-c", "kill -0 $$ && echo control; kill -USR1 0") + " | { cat; echo alive; }").
		OK().Prints("control\nalive\n").Says("not permitted")
}
