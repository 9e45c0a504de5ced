package agents

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestNamesAloneCannotGrowTheStoreWithoutBound(t *testing.T) {
	w := newWorkspace(t)
	w.Need("python3")
	w.Write("~/.nd7/config.yaml", "undo_max_size: 1MiB\n")
	w.Write("file", "the user's")
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, allowAllTools...)
	c.Bash(`python3 -c 'import os; [os.symlink(os.urandom(500).hex(), str(i)) for i in range(3000)]'`).OK()
	w.CheckpointAfter("symlink")
	c.Bash("rm file; echo new > added").OK()
	w.Eventually("the checkpoint is refused", func() bool { return strings.Contains(w.ND7("log").Out, "the store is full") })
	c.End().OK().Says("the store is full")
	w.ND7("checkpoints").OK().Lacks("rm file")
	w.ND7("undo", "--yes").OK().Says("leave    file: it is uncertain")
	w.ND7("undo", "--yes", "--all").OK()
	w.Holds("file", "the user's")
	w.Absent("0")
}

func TestClaudesMessIsUndoneToTheCommandBeforeIt(t *testing.T) {
	t.Parallel()
	for _, version := range harness.ClaudeVersions {
		t.Run(version, func(t *testing.T) {
			w := harness.BusyRepository(t)
			start := w.Sh(harness.GitState).Out
			c := w.StartClaude(w.UseClaude(version), nil, allowAllTools...)
			c.Bash("echo useful > useful && git add useful").OK()
			w.CheckpointAfter("echo useful")
			c.Call("Write", mockapi.Input{Path: w.Path("written"), Content: "also useful"}).OK()
			number := w.CheckpointAfter("an edit of written")
			good := w.Sh(harness.GitState).Out
			c.Bash("git reset -q --hard; ! git clean -qffdx -e .claude 2>/dev/null").OK() // It stops at the protected files of the nested repository.
			c.End().OK().Says("deleted", "has lost uncommitted changes")
			w.ND7("checkpoints").OK().Says("at your prompt", "after echo useful > useful")
			w.ND7("undo", "--to", number, "--yes").OK()
			w.Sh(harness.GitState).Prints(good)
			w.ND7("undo", "--yes").OK()
			w.Sh(harness.GitState).Prints(start)
		})
	}
}
