package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const unchecked = "cannot tell whether the session has lost"

// useGit puts a script before git on PATH, in a directory that no session can write.
func useGit(w *harness.Workspace, script string) {
	w.Must(os.Chmod(w.Write("~/tools/git", "#!/bin/bash\n"+script), 0o755))
	w.Setenv("PATH=" + w.Path("~/tools") + ":" + w.Sh(`printf %s "$PATH"`).Out)
}

func TestTheGitThatLooksForLossesIsConfined(t *testing.T) {
	t.Run("namespaces", func(t *testing.T) { checkGitIsConfined(harness.Repository(t)) })
	t.Run("reduced", func(t *testing.T) { checkGitIsConfined(harness.Repository(t), "--reduced") })
}

func checkGitIsConfined(w *harness.Workspace, flags ...string) {
	w.Write("sub/file", "changed")
	port := harness.Port(w.Serve("tcp", "127.0.0.1:0"))
	hidden := w.Write("~/hidden", "text")
	// The script goes on to git only if every try is refused, so the report of the loss shows that each was.
	useGit(w, fmt.Sprintf(`PATH=/usr/bin:/bin
		allowed=$(
			touch %s/.git/objects/written && echo project
			touch %s/written && echo grant
			grep -q text %s && echo hidden
			(: < /dev/tcp/127.0.0.1/%s) && echo network
		)
		test -z "$allowed" && exec git "$@"
		echo $allowed; exit 1`, w.Project, w.Outside, hidden, port))
	w.Sh("git; rm .git/objects/written ~/outside/written").Prints("project grant hidden network\n")

	w.RunWithUndo("rm sub/file", append(flags, "--write", w.Outside, "--connect", port, "--hide", hidden)...).OK().Says("has lost uncommitted changes (sub/file)").Lacks(unchecked)
	w.Absent(".git/objects/written")
	w.Absent("~/outside/written")
}

func TestLossesAreFoundInAProjectInTmp(t *testing.T) {
	w := harness.Repository(t)
	dir, err := os.MkdirTemp("/tmp", "project-")
	w.Must(err)
	t.Cleanup(func() { w.Must(os.RemoveAll(dir)) })
	w.Sh("git clone -q . " + dir + " && cd " + dir + " && echo more >> sub/file && nd7 run --undo git checkout -q .").OK().Says("has lost uncommitted changes (sub/file)")
}

func TestAGitThatFailsReportsNoLoss(t *testing.T) {
	w := harness.Repository(t)
	useGit(w, "exit 1")
	w.RunWithUndo("rm sub/file").OK().Says("1 deleted", unchecked, "git failed").Lacks("warning")
}

func TestAFIFOAmongThePacksIsRefusedAtOnce(t *testing.T) {
	w := harness.Repository(t)
	w.RunWithUndo("rm sub/file").OK().Says("1 deleted").Lacks(unchecked)
	w.RunWithUndo("mkfifo .git/objects/pack/a.pack .git/objects/pack/a.idx").OK().Says(unchecked, "a.pack is not a regular file")

	w.Sh(`for store in $(find ~/.nd7 -type d -name objects); do mkfifo $store/a.pack; done`).OK()
	w.ND7("diff").Fails(1, "a.pack is not a regular file")
}
