package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const miseTasks = `[tasks.named]
run = "cp in out && echo x >> runs"
sources = ["in"]
outputs = ["out"]

[tasks.auto]
run = "echo y >> runs"
sources = ["in"]
outputs = {auto = true}
`

func useMise(w *harness.Workspace) {
	useTools(w, "mise")
	w.Setenv("MISE_OFFLINE=1")
	w.Write("mise.toml", miseTasks)
	w.Sh("touch -d yesterday in && mise trust").OK()
}

func TestMiseRunsATaskOnlyWhenItsSourcesChange(t *testing.T) {
	const twice = "mise run named && mise run named && mise run auto && mise run auto"
	outside := newWorkspace(t)
	useMise(outside)
	outside.Sh(twice).OK()
	outside.Holds("runs", "x\ny\n")

	w := harness.NewIn(t, outside.Outside)
	useMise(w)
	s := w.Start()
	s.RunWithHook(twice).Prints("")
	w.Holds("runs", "x\ny\n")
	s.Command(twice).OK().Lacks("task-sources")

	w.Write("sub/mise.toml", "[env]\nA = 'b'\n")
	s.Command("mise trust sub/mise.toml").Refused()
	w.Sh("mise trust sub/mise.toml").OK()
}

func TestTheGrantForMiseIsEnough(t *testing.T) {
	w := newWorkspace(t)
	useMise(w)
	w.Sh("mise run named && mise run auto && touch in").OK()
	s := w.Start("--without", "version-managers")
	s.RetryAfterSuggestion("mise run named", "--write "+w.Path("~/.local/state/mise/task-sources")).Lacks("task-sources")
	s.RetryAfterSuggestion("rm runs; touch in; mise run auto", "--write "+w.Path("~/.local/state/mise/task-auto-outputs"))
}
