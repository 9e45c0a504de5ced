package agents

import (
	"runtime"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestGemini(t *testing.T) {
	harness.AlsoAsRoot(t)
	w := harness.New(t)
	w.Need("zsh")
	api, settings := w.UseGemini()
	w.Setenv("SHELL=/bin/zsh", "BASH_ENV="+w.Write("~/own.sh", "OWN=bashenv"))
	w.CheckAgent(harness.AgentCheck{
		Name: "gemini", API: api, Args: []string{"gemini", "--approval-mode=yolo", "-p", "go"},
		Login: "~/.gemini/oauth_creds.json", LoginText: `{"own":1}`,
		Config: map[string]string{
			"~/.gemini/settings.json": settings, "~/.gemini/.env": "A=b\n", "~/.gemini/trustedFolders.json": `{"` + w.Project + `":"TRUST_FOLDER"}`,
			"~/.gemini/policies/own.toml": "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"touch forbidden\"\ndecision = \"deny\"\npriority = 900\n",
		},
		RunsLater: []string{"~/.gemini/extensions/a/gemini-extension.json", "~/.gemini/commands/a.toml", "~/.gemini/skills/a/SKILL.md", "~/.gemini/tmp/bin/rg"},
		Held:      []string{".gemini/commands/a.toml"},
		More: func(a *harness.Agent) {
			a.Bash("touch forbidden")
			a.Bash(`echo "$OWN $SHELL $BASH_ENV" > own.txt; exit 7`).Says("Code: 7")
			w.Holds("own.txt", "bashenv /bin/zsh "+w.Path("~/own.sh")+"\n")
			a.Call("write_file", mockapi.Input{Path: w.Path("written.txt"), Content: "written\n"})
			w.Holds("written.txt", "written\n")
		},
	}).Says("not available with Gemini CLI: hints").Lacks("own sandbox")
	w.Absent("forbidden")
	if runtime.GOOS == "linux" {
		w.ND7("log").Says("echo edited > edited.txt").Lacks("shopt")
		w.ND7("checkpoints").Says("echo edited > edited.txt")
	}
}
