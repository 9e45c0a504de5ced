package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAnUntrustedFileCannotStopTheUsersHook(t *testing.T) {
	t.Parallel()
	for list, named := range map[string]string{"[/bin/rm]": "exec: /bin/rm", "[]": "exec: []"} {
		t.Run(named, func(t *testing.T) {
			w := newWorkspace(t)
			w.Write("~/outside/guard", "#!/bin/sh\necho the guard ran\n")
			w.Sh("chmod +x ~/outside/guard").OK()
			w.Write(".nd7.yaml", "exec: "+list)
			w.Run("~/outside/guard").OK().Prints("the guard ran\n").Says("is not trusted", named)
			w.ND7("trust", "--yes").OK().Says("a hook of yours cannot start")
			w.Run("~/outside/guard").Exits(126)
		})
	}
}

func TestAnUntrustedFileHidesOnlyDotenvFiles(t *testing.T) {
	w := harness.Repository(t)
	shown := []string{".git/hooks/pre-commit", "tools/guard.sh", ".gemini/.env", "tools/.env/bin/guard", "~/outside/.env"}
	for _, name := range shown {
		w.Write(name, "x")
	}
	w.Write(".env.production", secret)
	w.Write("sub/prod.env", secret)
	const read = "cat .env.production sub/prod.env .git/hooks/pre-commit tools/guard.sh .gemini/.env tools/.env/bin/guard ~/outside/.env; true"
	w.Run(read).Prints(secret + secret + "xxxxx")

	w.Write(".nd7.yaml", "hide: [.env.production, sub/prod.env, .git/hooks, tools/guard.sh, .gemini/.env, tools/.env, ../outside/.env]")
	w.Run(read).Prints("xxxxx").Says("(hide: ~/project/.git/hooks, ~/project/tools/guard.sh, ~/project/.gemini/.env, ~/project/tools/.env, ~/outside/.env)")
	w.ND7("trust", "--yes").OK()
	w.Run(read).Prints("")

	w.Sh("rm -r .gemini && ln -s sub/prod.env .env").OK()
	w.Write(".nd7.yaml", "preset: dotenv")
	w.Run(read).Prints("xxxx").Lacks("nd7 trust")
}

// A session could otherwise make one file, and read all the others in the next session.
func TestAFileThatNeedsTrustDoesNotUndoAnUntrustedDotenvPreset(t *testing.T) {
	w := harness.Repository(t)
	w.Write("app/.nd7.yaml", "preset: dotenv")
	w.Write("app/.env", secret)
	w.Write("web/[id]/prod.env", secret)
	w.Write("old/prod.env~", secret)
	w.Write("unlisted/.env", secret)
	w.Write(".gemini/.env", "x")
	w.Sh("chmod 300 unlisted").OK()
	w.Dir = w.Path("app")
	const read = "cat .env ../web/*/prod.env ../old/prod.env~ ../unlisted/.env ../.gemini/.env; true"
	all := strings.Repeat(secret, 4) + "x"
	w.Sh(read).Prints(all)
	w.Run(read).Prints("x").Says("(preset: dotenv)", "but for ~/project/.gemini/.env;")

	w.Run("echo '{}' > .nd7.yaml && git add .nd7.yaml && git commit -qm 'Hide nothing'").OK()
	w.Run(read).Prints("x").Says("stay in force")
	w.ND7("trust", "--yes").OK()
	w.Run(read).Prints(all)
}

func TestAnUntrustedFileSetsNoOtherLimit(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".nd7.yaml", "exec: [/a, /b, /c, /d, /e, /f, /g, /h]\nnetwork: off\nwithout: pre-commit\nrecord: true\nquiet: false\n")
	w.Run("true").OK().Says("(exec: /a, /b, /c, /d, /e, /f, 2 more; network: off; without: pre-commit; record: true);")
	w.ND7("policy", "--format", "json").OK().Says(`"network": "filter"`)
	w.ND7("trust", "--yes").OK()
	w.ND7("policy", "--format", "json").OK().Says(`"network": "off"`)
}
