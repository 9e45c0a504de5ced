package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// hookTool is a program that installs hooks.
type hookTool struct {
	// setUp makes a project that uses it, and install is the step in which it installs them.
	setUp   func(w *harness.Workspace)
	install string
	// works succeeds only if the hooks do their work, and outside is the command that nd7 names on macOS.
	works, outside string
}

// fromNPM is a tool that npm's prepare script runs.
func fromNPM(name, script, file, content string) hookTool {
	return hookTool{
		setUp: func(w *harness.Workspace) {
			w.Sh("cp -RP " + w.NPMPackage(name) + " node_modules").OK()
			w.Setenv("npm_config_update_notifier=false")
			w.Write(".gitignore", "node_modules\n")
			w.Write("package.json", `{"scripts": {"prepare": "`+script+`"}, "devDependencies": {"`+name+`": "*"}}`)
			w.Write(file, content)
			w.Sh("git add -A && git commit -qm tool && mv node_modules fetched").OK()
		},
		install: "{ test -e node_modules || mv fetched node_modules; } && npm run prepare",
		works:   "rm -f ran && " + harness.Commit + " && test -e ran",
		outside: "npx " + script,
	}
}

var hookTools = map[string]hookTool{
	"husky":    fromNPM("husky", "husky", ".husky/pre-commit", "touch ran\n"),
	"lefthook": fromNPM("lefthook", "lefthook install", "lefthook.yml", "post-commit:\n  commands:\n    a:\n      run: touch ran\n"),
	"Git LFS": {
		setUp: func(w *harness.Workspace) {
			w.Need("git-lfs")
			w.Sh("git lfs install --skip-repo && git init -q --bare ~/outside/origin.git && git remote add origin file://$HOME/outside/origin.git").OK()
		},
		install: "git lfs track '*.bin' && echo $RANDOM$RANDOM > a.bin && git add -A && git commit -qm bin",
		// Nothing here but the hook starts Git LFS, which would install its hooks itself.
		works:   "git push -q origin main && test -n \"$(find ~/outside/origin.git/lfs/objects -type f)\" && rm -r ~/outside/origin.git/lfs && git -C ~/outside/origin.git update-ref -d refs/heads/main && git update-ref -d refs/remotes/origin/main",
		outside: "git lfs update",
	},
}

func eachHookTool(t *testing.T, test func(w *harness.Workspace, tool hookTool)) {
	t.Parallel()
	for name, tool := range hookTools {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			tool.setUp(w)
			test(w, tool)
		})
	}
}

func TestHookToolsEndInOneQuestionAndWorkingHooks(t *testing.T) {
	eachHookTool(t, func(w *harness.Workspace, tool hookTool) {
		const hooks = "git config core.hooksPath; ls .git/hooks"
		before := w.Sh(hooks).Out
		s := w.Start("--write", w.Outside)
		s.RunWithHook(tool.install).Lacks("outside nd7")
		s.Command(tool.works).OK()
		s.End().OK().Says("nd7 approve").Lacks("outside nd7")
		w.Sh(hooks).Prints(before)
		w.Approve()
		w.Sh(tool.works).OK()

		w.Run(tool.install+" && "+tool.works, "--write", w.Outside).OK().Lacks("nd7 approve", "outside nd7")
	})
}

// The Seatbelt that is played enforces nothing, so the modes and a lock refuse what the profile would.
func TestOnAMacHookToolsEndInTheCommandToRunOutside(t *testing.T) {
	harness.NeedUser(t)
	eachHookTool(t, func(w *harness.Workspace, tool hookTool) {
		w.PlayMac()
		w.Sh("chmod a-w .git/hooks && touch .git/config.lock").OK()
		s := w.Start()
		s.RunWithHook(tool.install).Says("outside nd7:\n  " + tool.outside)
		s.End().OK().Says("outside nd7\n  " + tool.outside)
		w.Sh("chmod u+w .git/hooks && rm .git/config.lock && " + tool.outside + " && " + tool.works).OK()
		w.Run("true").OK().Lacks("outside nd7")
	})
}
