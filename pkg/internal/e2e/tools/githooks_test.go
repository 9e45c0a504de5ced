package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestHookManagersGetAGrantThatIsEnough(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ manifest, file, content, install string }{
		"husky":    {`{"scripts": {"prepare": "husky"}, "devDependencies": {"husky": "*"}}`, ".husky/pre-commit", "touch ran\n", "npm install --offline --no-audit --no-fund"},
		"lefthook": {`{}`, "lefthook.yml", "post-commit:\n  commands:\n    a:\n      run: touch ran\n", "node_modules/.bin/lefthook install"},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Sh("cp -RP " + w.NPMPackage(name) + " node_modules").OK()
			w.Setenv("npm_config_update_notifier=false")
			w.Write(".gitignore", "node_modules\n")
			w.Write("package.json", c.manifest)
			w.Write(c.file, c.content)
			w.Sh("cp -RP . ~/control && cd ~/control && " + c.install + " && " + harness.Commit + " && test -e ran").OK()
			s := w.Start()
			hint := s.RunWithHook(c.install).Says(name + "'s hooks are not installed")
			w.Sh(harness.Commit).OK()
			w.Absent("ran")
			w.RunSuggestion(hint)
			s.RunWithHook(c.install).Prints("")
			s.End().OK().Lacks("not saved")
			w.Sh(harness.Commit + " && test -e ran").OK()
		})
	}
}

func TestGitLFSUploadsOrSaysWhyNot(t *testing.T) {
	const (
		push    = `git lfs track '*.bin' && echo $RANDOM$RANDOM > a.bin && git add -A && git commit -qm bin && git push -q origin main`
		objects = "echo $(find ~/outside/origin.git -path '*/lfs/objects/*' -type f | wc -l)"
	)
	w := harness.Repository(t)
	w.Need("git-lfs")
	w.Sh("git lfs install --skip-repo && git init -q --bare ~/outside/origin.git && git remote add origin file://$HOME/outside/origin.git").OK()
	w.Sh("git init -q --bare ~/control.git && git clone -q . ~/control && cd ~/control && git remote set-url origin file://$HOME/control.git && " + push + " && ls ~/control.git/lfs/objects/*").OK()
	w.Run(push, "--write", w.Outside).OK().Says("Git LFS has no pre-push hook")
	w.Sh(objects).Prints("0\n")

	s := w.Start("--write", w.Outside)
	hint := s.RunWithHook(push).Says("does not upload Git LFS objects", "git lfs push --all")
	s.Command("git lfs push --all origin").OK()
	w.Sh(objects).Prints("2\n")
	w.RunSuggestion(hint)
	s.RunWithHook("git lfs update && " + push).Prints("")
	w.Sh(objects).Prints("3\n")
	s.End().OK().Lacks("Git LFS")
}
