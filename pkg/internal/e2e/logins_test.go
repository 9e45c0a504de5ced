package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestLoginsAreHiddenWhereverVariablesPutThem(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("KUBECONFIG=../secrets/k:also", "CODEX_HOME=../codex", "GEMINI_CLI_HOME="+w.Path("~/g"), "COPILOT_HOME="+w.Path("~/c"),
		"GH_CONFIG_DIR=.", "PRE_COMMIT_HOME=../outside")
	hidden := []string{
		"~/secrets/k", "also", "~/.env", "~/codex/auth.json", "~/.codex/.credentials.json", "~/g/.gemini/gemini-credentials.json",
		"~/.gemini/a2a-oauth-tokens.json", "~/c/mcp-secrets/a", "~/.copilot/mcp-oauth-config/a", "~/.local/share/opencode/auth.json",
	}
	for _, name := range hidden {
		w.Write(name, secret)
	}
	w.Write("~/secrets/other", "public")
	read := "cat ~/secrets/other " + strings.Join(hidden, " ")
	w.Run(read, harness.OpenHome).Says("public", "does not hide "+w.Project+", which $GH_CONFIG_DIR names").Lacks(secret)
	w.Run(read, harness.OpenHome, "--without", "credentials").Prints("public" + strings.Repeat(secret, len(hidden)))
	w.Run("touch ~/outside/a").Refused()
}

func TestDotenvHidesTheFilesAndNotTheirExamples(t *testing.T) {
	w := newWorkspace(t)
	hidden := []string{".env", ".env.production", "apps/web/.env.local", "deploy/prod.env"}
	shown := []string{".env.example", "apps/web/.env.local.sample", "example.env", "tools/.env/pyvenv.cfg", "~/.env/pyvenv.cfg", ".environment"}
	for _, name := range hidden {
		w.Write(name, secret)
	}
	for _, name := range shown {
		w.Write(name, "x")
	}
	w.Run("cat " + strings.Join(hidden, " ")).Prints(strings.Repeat(secret, len(hidden)))
	s := w.Start(harness.OpenHome, "--preset", "dotenv")
	s.Said().Lacks("nothing to grant")
	for _, do := range s.Profiles() {
		do("cat " + strings.Join(hidden, " ")).Lacks(secret)
		do("cat " + strings.Join(shown, " ")).Prints(strings.Repeat("x", len(shown)))
	}
	w.Write(".env.local", secret)
	s.Command("cat .env.local").Lacks(secret)
}
