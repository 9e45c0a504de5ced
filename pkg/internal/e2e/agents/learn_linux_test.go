package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestARecordedSessionRunsAgainUnderWhatWasLearned(t *testing.T) {
	w := harness.Repository(t)
	w.Need("go", "curl", "perl")
	w.Online()
	w.ND7("learn").Fails(1, "--record")
	w.Write("go.mod", "module m\n")
	w.Write("m_test.go", "package m\nimport \"testing\"\nfunc TestM(*testing.T) {}\n")
	w.Sh("printf '#!/usr/bin/perl\\nexec \"uname\"' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit").OK()
	work := []string{"go test -count=1 -vet=off .", "git add -A && git commit --allow-empty -m work", "node -e \"fetch('https://learned.example')\""}

	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), []string{"--record", "--network", "https"})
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
	w.RunSuggestion(c.Bash(harness.Curl("https://learned.example")).Refused().Says("--exec /usr/bin/curl"))
	c.Bash(harness.Curl("https://learned.example")).OK().Says(harness.Greeting)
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
