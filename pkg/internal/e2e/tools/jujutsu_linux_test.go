package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const jjCommit = "echo $RANDOM >> change && jj commit -m change"

// eachJujutsuLayout runs a test in ~/project, a second workspace of the repository at ~/first.
func eachJujutsuLayout(t *testing.T, test func(w *harness.Workspace, gitDir string)) {
	t.Parallel()
	for flag, gitDir := range map[string]string{"--colocate": "~/first/.git", "--no-colocate": "~/first/.jj/repo/store/git"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorkspace(t)
			useTools(w, "jj")
			w.Setenv("JJ_USER=Test", "JJ_EMAIL=test@example.com")
			w.Write("~/first/sub/file", "text")
			w.Sh("cd ~/first && jj git init " + flag + " && jj commit -m first && jj workspace add ~/project").OK()
			test(w, gitDir)
		})
	}
}

func TestJujutsuCommitsFromASecondWorkspace(t *testing.T) {
	eachJujutsuLayout(t, func(w *harness.Workspace, gitDir string) {
		w.Sh("jj config set --repo ui.pager cat && " + jjCommit).OK()
		s := w.Start()
		for _, do := range s.Profiles() {
			do(jjCommit).OK()
			w.PlantsNoHook(do, gitDir)
			for _, name := range []string{"~/first/sub/file", "~/first/.jj/repo/config.toml", "~/first/.jj/repo/config-id", "~/first/.jj/repo/store/git_target", ".jj/repo"} {
				do("echo >> " + name).Refused()
			}
			do("jj config set --repo ui.pager other").Refused()
			do("mv .jj moved").Refused()
		}
		s.End().OK().Lacks("jj:", "created:")
		w.Run(jjCommit, "--reduced").OK()
		w.Dir = w.Path("sub")
		w.Run(jjCommit).OK()
		w.Sh(`cd ~/first && jj log --no-graph -r '::project@-' -T description`).OK().Prints("change\nchange\nchange\nchange\nchange\nfirst\n")
	})
}

func TestAJujutsuConfigThatASessionCreatesIsReported(t *testing.T) {
	eachJujutsuLayout(t, func(w *harness.Workspace, gitDir string) {
		w.Run("touch .jj/workspace-config.toml").OK().Says(".jj/workspace-config.toml", "nd7 approve")
		w.Dir = w.Path("~/first")
		w.Run(jjCommit + " && jj new && jj undo").OK().Lacks("created:")
		w.PlantsNoHook(func(script string) harness.Result { return w.Run(script) }, gitDir)
		w.Run("touch .jj/repo/config.toml").OK().Says(".jj/repo/config.toml", "nd7 approve")
	})
}

func TestAJujutsuPointerOpensNoUnrelatedDirectory(t *testing.T) {
	eachJujutsuLayout(t, func(w *harness.Workspace, gitDir string) {
		w.Run("touch ~/first/.jj/repo/op_store/a " + gitDir + "/a").OK()
		w.Sh("cp -r ~/project ~/copy && jj git init --colocate ~/other").OK()
		w.Dir = w.Path("~/copy")
		w.Run("touch ~/first/.jj/repo/op_store/b || touch " + gitDir + "/b").Hidden(w.Path("~/first")).Says("does not point back")
		w.Write("~/copy/.jj/repo", w.Outside)
		w.Run("touch ~/outside/b").Refused().Says("does not lead to a repository")

		w.Dir = w.Path("sub")
		w.Sh("for dir in ~/first/.jj/repo/index ~/project/.jj/working_copy; do rm -r $dir && ln -s ~/outside $dir; done").OK()
		w.Run("touch ~/outside/b").Refused()
		w.Write("~/first/.jj/repo/store/git_target", w.Path("~/other/.git"))
		w.Run("touch ~/other/.git/b").Hidden(w.Path("~/other/.git")).Says("a git directory elsewhere")
	})
}

func TestJujutsuDoesNotRecordAHiddenFileAsEmpty(t *testing.T) {
	eachJujutsuLayout(t, func(w *harness.Workspace, _ string) {
		w.Run(jjCommit, "--hide", "sub/file").Refused().Says("would record it as empty")
		w.Write(".gitignore", ".env\nkeys/\n")
		w.Write(".env", secret)
		w.Write("keys/a", secret)
		w.Run(jjCommit, "--hide", ".env", "--hide", "keys").OK()
		w.Sh("jj file show -r @- sub/file").OK().Prints("text")
	})
}

func TestTheGrantForJujutsuIsEnough(t *testing.T) {
	eachJujutsuLayout(t, func(w *harness.Workspace, gitDir string) {
		w.Sh("mv ~/project ~/moved && mkdir ~/project && cd ~/moved && " + jjCommit).OK()
		w.Dir = w.Path("~/moved")
		// The first stops in the git directory. The second has its path and its errno on different lines.
		for _, script := range []string{jjCommit, "cd ~/first && jj new"} {
			s := w.Start(harness.OpenHome)
			s.RetryAfterSuggestion(script, "--write "+w.Path("~/first"))
			w.PlantsNoHook(s.Command, gitDir)
			s.Command("echo >> ~/first/.jj/repo/store/git_target").Refused()
			s.End()
		}
	})
}
