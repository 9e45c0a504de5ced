package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestSessionsShareNoTemporaryFileAndNoSnapshot(t *testing.T) {
	w := harness.New(t)
	w.Write("~/.claude/shell-snapshots/outside.sh", "true")
	const snapshots = `"${CLAUDE_CONFIG_DIR:-$HOME/.claude}"/shell-snapshots`
	first, second := w.Start(), w.Start()
	made := first.Command(`mkdir -p ` + snapshots + `; for f in "$(mktemp)" ` + snapshots + `/first.sh; do echo first > "$f" && echo "$f"; done`).OK()
	for _, path := range strings.Fields(made.Out) {
		for _, run := range second.Profiles() {
			run("cat " + path + "; echo second > " + path + "; true").Lacks("first\n")
		}
		first.Command("cat " + path).Prints("first\n")
	}
	second.Command("echo second > ~/.claude/shell-snapshots/outside.sh")
	w.Holds("~/.claude/shell-snapshots/outside.sh", "true")
	first.End()
	w.Absent(strings.Fields(made.Out)...)
}
