package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestOneHintIsEnoughForAScript(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Need("perl")
	w.Sh("printf '#!/usr/bin/env perl\\nprint 7' > script; chmod +x script").OK()
	s := w.Start("--exec", w.Bin)
	w.RunSuggestion(s.RunWithHook("./script").Says("--exec " + w.Path("script") + " --exec /usr/bin/env --exec /usr/bin/perl"))
	s.Command("./script").OK().Prints("7")
}

func TestLearnFromASessionThatRanNothingElse(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	s := w.Start("--record")
	s.Allow(w.Outside, "--connect", "5432").OK()
	s.Revoke("--connect", "5432").OK()
	s.End().OK()
	w.ND7("learn", "--save").OK().Says("exec: []", `#   - "~/outside"`).Lacks("5432")
	w.Run("echo").OK()
	w.Run("ls").Refused()
}

func TestLearnWritesAProjectFileThatAnotherCloneCanUse(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	w.Need("curl")
	w.Online()
	w.Sh("mkdir tools && cp /usr/bin/true tools/check").OK()
	work := "tools/check && " + harness.Curl("https://shared.example")
	w.Run(work, "--record", "--network", "https").OK()
	w.ND7("learn", "--project-file").OK().Says("wrote ~/project/.nd7.yaml")
	w.ND7("learn", "--project-file").Exits(1).Says("exists already")
	w.Sh("cat .nd7.yaml").Says("- ./tools", "- shared.example").Lacks(w.Home)
	w.Sh("git add -A && git commit -qm settings && git clone -q . ~/clone").OK()
	w.Dir = w.Path("~/clone")
	w.Run("ls").OK().Says("is not trusted", "exec: ", "host: shared.example")
	w.ND7("trust", "--yes").OK()
	w.Run(work).OK().Says(harness.Greeting)
	w.Run("ls").Refused()
}
