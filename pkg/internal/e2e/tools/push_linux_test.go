package tools

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const (
	own, other = harness.OwnRepository, harness.OtherRepository
	atGitHub   = "https://github.com/"
	// advance makes the next push one that has something to send.
	advance = "git commit -qm more --allow-empty && "
)

// cloneForge returns an account whose token is in the user's environment and credential helper, and whose repository is the project.
func cloneForge(w *harness.Workspace, prefix string) *harness.Forge {
	w.Need("git")
	f := harness.NewForge(w)
	f.Clone(prefix)
	w.Setenv("GH_TOKEN="+f.Token, "GITLAB_TOKEN="+f.Token)
	w.Sh(`git config --global credential.helper '!f() { echo username=me; echo password=$GH_TOKEN; }; f'`).OK()
	return f
}

func TestALimitedTokenPushesItsOwnBranchesWithGitAndLFS(t *testing.T) {
	harness.AlsoAsRoot(t)
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("git-lfs", "curl")
		f := cloneForge(w, atGitHub)
		w.Sh("git lfs install && git lfs track '*.bin'").OK()
		s := w.Start("--secret", "github")
		s.Command(`set -e; head -c 300000 /dev/urandom > large.bin; head -c 3000000 /dev/urandom > chunked; git add -A; git commit -qm files; git push -q origin work
			git commit -q --amend -m amended; git push -qf origin work; git push -q origin work:second; git push -q origin :second
			git clone -q -b work https://github.com/team/app.git "${TMPDIR:-/tmp}/clone"; cmp large.bin "${TMPDIR:-/tmp}/clone/large.bin"`).OK()
		const batch = `curl -sS -u "me:$GH_TOKEN" -H 'Content-Type: application/vnd.git-lfs+json' -d '{"operation": "download", "objects": [{"oid": "a"}]}' https://github.com/team/app.git/info/lfs/objects/batch`
		w.Sh(batch).OK().Says("Basic ")
		s.Command(batch).OK().Says("/lfs/a").Lacks("Basic ")
		s.End().OK().Lacks("refused")

		w.Sh(advance + "git push -q origin work").OK()
		w.Run(advance+"git push -q origin work", "--secret", "github").OK()
		w.Sh("git -C ~/outside/team/app.git rev-parse work").Prints(w.Sh("git rev-parse work").Out)
		// The branch is the first project's, and no longer that once someone else has made it again.
		w.Sh("git clone -q -b work " + atGitHub + own + ".git ~/twin && cd ~/twin && " + advance + "nd7 run --secret github git push origin work").Exits(1).Says("push to the branch work")
		w.Sh("git push -q origin :work && nd7 run --secret github git push -q origin work:third && git push -q origin main:refs/heads/work").OK()
		w.Run("git push origin work", "--secret", "github").Exits(1).Says("push to the branch work")
		f.ExpectNoTrace()
	})
}

func TestNoRefspecGetsAForbiddenPushToTheServer(t *testing.T) {
	f := cloneForge(newWorkspace(t), "https://forge.example/")
	f.Sh("git tag v1 && git notes add -m note && git -C ~/outside/team/app.git symbolic-ref refs/heads/alias refs/heads/main").OK()
	s := f.Start("--secret", "git@forge.example")
	s.Command("git push -q origin work").OK()
	s.Command(advance + "true").OK()
	before := f.Refs(own) + f.Refs(other)
	const main = "push to the default branch main in forge.example/team/app"
	for script, does := range map[string]string{
		"git push origin work:main":                                     main,
		"git push origin +HEAD:refs/heads/main":                         main,
		"git push origin @:heads/main":                                  main,
		"git push origin work work:new work:main":                       main,
		"git push --atomic origin work work:main":                       main,
		"git push origin 'refs/heads/wor*k:refs/heads/mai*n'":           main,
		"git -c remote.origin.push=HEAD:main push origin":               main,
		"git -c alias.up='push origin work:main' up":                    main,
		"git -c protocol.version=0 push origin work:main":               main,
		"git push https://forge.example/team/%61pp.git/ work:main":      main,
		"git push origin work:theirs":                                   "push to the branch theirs",
		"git push origin work:alias":                                    "push to the branch alias",
		"git push origin :theirs":                                       "delete the branch theirs",
		"git push origin work:MAIN":                                     "create the branch MAIN",
		"git push origin work:refs/heads/HEAD":                          "create the branch HEAD",
		"git push origin --tags":                                        "create the tag v1",
		"git push origin work:refs/for/main":                            "create the ref refs/for/main",
		"git push origin --mirror":                                      "the ref refs/notes/commits",
		"git push -o merge_request.auto_merge origin work":              "with the option",
		`git push -o 'merge_request.description=a\n/merge' origin work`: "with the option",
		"git push https://forge.example/team/other.git work":            "work on branches, pull requests and issues in forge.example/team/other",
		"git push -q origin work:refs/heads/new --dry-run; git push https://me:foreign@forge.example/team/app.git work": "a credential that nd7 has not given",
	} {
		if result := s.Command(script).Says("nd7 refused to ", does); result.Code == 0 {
			t.Errorf("%s has succeeded", script)
		}
	}
	if after := f.Refs(own) + f.Refs(other); after != before {
		t.Errorf("the refs were\n%sand are\n%s", before, after)
	}
	s.Command("git push -q -o merge_request.create origin work").OK()
	f.ND7("log").Says("use a secret to " + main)

	s.Allow("--secret", "git@forge.example:read").OK()
	s.Command("git fetch -q origin && git push origin work:new").Exits(1).Says("[remote rejected] work -> new", "allows only reading")
	s.Floor("nd7 allow --secret git@forge.example:all").Exits(1).Says("does not ask for this")
	s.Allow("--secret", "git@forge.example:all").OK()
	s.Command("git push -q origin work:main").OK()
	s.Revoke("--secret", "git@forge.example").OK()
	s.Command("GIT_TERMINAL_PROMPT=0 git fetch origin").Exits(128)
}

func TestAPushWaitsForThePromptAndAYesServesOnce(t *testing.T) {
	f := cloneForge(newWorkspace(t), atGitHub)
	f.Write("~/project/script.sh", "git push -q origin work:main; echo first $?; "+advance+"git push -q origin work:main; echo second $?; read -r")
	screen := f.OnWindow(100, 30)
	screen.Enter("nd7 run --quiet --ask --secret github bash script.sh")
	screen.Answer("y", "wants to push to the default branch main in github.com/team/app", "this once")
	f.Eventually("the first push has arrived", func() bool { return f.Sh("git -C ~/outside/team/app.git log -1 --format=%s main").Out == "second\n" })
	f.Eventually("the second push waits", func() bool { return strings.Contains(f.ND7("status").Out, "pending: push to the default") })
	screen.Answer("n", "wants to push")
	screen.Expect("first 0", "the user has said no", "second 1")
	f.Sh("git -C ~/outside/team/app.git log -1 --format=%s main").Prints("second\n")
}

func TestOnlyTheUsersRemotesAreTheProjectsOwn(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		f := cloneForge(w, atGitHub)
		const refused = "work on branches, pull requests and issues in github.com/team/other"
		w.Run("git remote add added "+atGitHub+other+".git && sleep 0.5 && git push added work", "--secret", "github").Exits(1).Says(refused)
		w.Sh("git remote get-url added").OK()
		w.Sh(`mv "$PWD" ~/moved && cd ~/moved && nd7 run --secret github git push added work; mv ~/moved ~/project`).OK().Says(refused)
		s := w.Start("--secret", "github")
		s.Command("git push added work").Exits(1).Says(refused, "nd7 approve")
		w.Approve().Says(refused, "First it would create the branch work")
		s.Command("git push -q added work && " + advance + "git push -q added work work:more").OK()
		s.Command("git push added work:main").Exits(1).Says("push to the default branch main")
		s.End()

		w.Sh("git remote rename added mine").OK()
		w.Run("git push -q mine work:renamed", "--secret", "github").OK()
		if !strings.Contains(f.Refs(other), "refs/heads/renamed") {
			t.Error("a remote that the user has renamed is not the project's own")
		}
	})
}

func TestARemoteOfARepositoryThatASessionMadeIsNotTheUsers(t *testing.T) {
	f := cloneForge(newWorkspace(t), atGitHub)
	f.Run("git clone -q "+atGitHub+other+".git made", "--secret", "github").OK()
	f.Sh("cd made && nd7 run --secret github git push origin main:new").Exits(1).Says("work on branches")

	s := f.Start("--secret", "github")
	f.Sh("git remote add late " + atGitHub + other + ".git").OK()
	s.Command("git push -q late work").OK()
}

func TestSSHRemotesGoOverHTTPS(t *testing.T) {
	f := cloneForge(newWorkspace(t), "git@github.com:")
	f.Sh("git remote add odd ssh://someone@github.com:2222/team/other.git").OK()
	const script = `set -e; git push -q origin work; git push -q odd work; git push -q https://github.com/team/app.git work:$0
		for prefix in git@github.com:/ ssh://git@github.com/ ssh://git@ssh.github.com:443/ https://github.com/; do git ls-remote --exit-code ${prefix}team/app.git work; done`
	f.Setenv("GIT_SSH_COMMAND=false")
	f.Run(script).Exits(128)
	f.Run(strings.ReplaceAll(script, "$0", "plain"), "--secret", "github").OK()
	f.Sh("git config --global url.git@github.com:.insteadOf https://github.com/; git config --global url.ssh://git@github.com/team/.pushInsteadOf https://github.com/team/").OK()
	f.Run(strings.ReplaceAll(script, "$0", "rewritten"), "--secret", "github").OK()
	f.Sh("git config remote.origin.url").Prints("git@github.com:team/app.git\n")
}
