package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestARecordedSessionRunsAgainUnderWhatWasLearned(t *testing.T) {
	w := repository(t)
	w.Need("go", "curl", "perl")
	w.Online()
	w.ND7("learn").Fails(1, "--record")
	w.Write("go.mod", "module m\n")
	w.Write("m_test.go", "package m\nimport \"testing\"\nfunc TestM(*testing.T) {}\n")
	w.Sh("printf '#!/usr/bin/perl\\nexec \"uname\"' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit").OK()
	work := []string{"go test -count=1 -vet=off .", "git add -A && git commit --allow-empty -m work", "node -e \"fetch('https://learned.example')\""}

	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), []string{"--record"})
	for _, command := range work {
		c.Bash(command).OK()
	}
	c.Bash("no-such-program; touch ~/outside/a; echo 'sh: /usr/bin/curl: Permission denied'").OK()
	c.End().OK()
	w.ND7("log").OK().Says("kernel exec    /usr/bin/perl", "kernel exec    /usr/bin/uname", "proxy  reached learned.example:443").Lacks("exec    /usr/bin/curl")
	w.ND7("learn").OK().Says("- /usr/bin/git", "- learned.example", "network: filter", `#   - "~/outside"`, "/tmp is writable").Lacks("curl", "claude\n")
	w.Absent("~/.nd7/config.yaml")
	w.ND7("learn", "--save").OK().Says("- /usr/bin/git", "saved in")
	w.ND7("config", "show").OK().Says("/usr/bin/git").Lacks("outside")

	c = w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil)
	for _, command := range work {
		c.Bash(command).OK()
	}
	runSuggestion(w, c.Bash(curl("https://learned.example")).Refused().Says("--exec /usr/bin/curl"))
	c.Bash(curl("https://learned.example")).OK().Says(greeting)
	c.End().OK()
}

func TestClaudeWorksUnderAnEmptyAllowlist(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("~/.nd7/config.yaml", "exec: []\n")
		w.Write("~/.bashrc", "greet() { echo from the snapshot; }\n")
		c := w.StartClaude(api, []string{"--record"})
		c.Bash("greet").OK().Says("from the snapshot")
		c.Bash("ls").Refused().Says("nd7 allow --exec")
		c.End().OK()
		w.ND7("log").Says("kernel refused run /usr/bin/ls")
	})
}

func TestOneHintIsEnoughForAScript(t *testing.T) {
	w := newWorkspace(t)
	w.Need("perl")
	w.Sh("printf '#!/usr/bin/env perl\\nprint 7' > script; chmod +x script").OK()
	s := w.Start("--exec", w.Bin)
	runSuggestion(w, runWithHook(s, "./script").Says("--exec "+w.Path("script")+" --exec /usr/bin/env --exec /usr/bin/perl"))
	s.Command("./script").OK().Prints("7")
}

func TestLearnFromASessionThatRanNothingElse(t *testing.T) {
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
	w := repository(t)
	w.Need("curl")
	w.Online()
	w.Sh("mkdir tools && cp /usr/bin/true tools/check").OK()
	work := "tools/check && " + curl("https://shared.example")
	w.Run(work, "--record").OK()
	w.ND7("learn", "--project-file").OK().Says("wrote ~/project/.nd7.yaml")
	w.ND7("learn", "--project-file").Exits(1).Says("exists already")
	w.Sh("cat .nd7.yaml").Says("- ./tools", "- shared.example").Lacks(w.Home)
	w.Sh("git add -A && git commit -qm settings && git clone -q . ~/clone").OK()
	w.Dir = w.Path("~/clone")
	w.Run("ls").OK().Says("is not trusted", "exec: ", "network: filter")
	w.ND7("trust", "--yes").OK()
	w.Run(work).OK().Says(greeting)
	w.Run("ls").Refused()
}
