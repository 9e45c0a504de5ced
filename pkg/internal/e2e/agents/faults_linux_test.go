package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUpgradingOrRemovingND7InMidSession(t *testing.T) {
	w := newWorkspace(t)
	w.OwnBinaries("~/bin")
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, `--settings={"permissions": {"additionalDirectories": ["`+w.Home+`"]}}`)
	w.ND7("allow", w.Outside).OK()
	w.Sh("cd ~/bin; for f in *; do cp $f new; echo >> new; mv new $f; done").OK()
	c.Bash("touch ~/outside/a").OK()
	c.Bash("touch ~/escaped").Refused()
	w.Sh("rm ~/bin/nd7-exec").OK()
	c.Bash("touch ran ~/escaped").Exits(1).Says("nd7-exec")
	w.Absent("ran")
	w.Sh("rm ~/bin/nd7").OK()
	// The route does not need the hook, so commands go on failing without it.
	c.Bash("touch ran ~/escaped ~/outside/b").Exits(1).Says("nd7-exec")
	w.Absent("ran")
	c.End().OK()
	w.Absent("~/escaped", "~/outside/b")
	w.Sh("ls ~/.nd7/sessions").Prints("")
}
