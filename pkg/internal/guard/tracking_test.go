package guard

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/control/controltest"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// macProject is a macOS session in a repository with two remotes. Its branches main and old are on origin, and track nothing.
type macProject struct {
	*testing.T
	compile.Machine
	server *hint.Server
	guard  *Guard
}

// newMacProject runs a script before the session starts.
func newMacProject(t *testing.T, script string) macProject {
	p := macProject{T: t, Machine: controltest.Installation(t, policy.Darwin).Machine}
	p.sh(`git config --global user.name A; git config --global user.email a@example.com
		git init -q -b main; git commit -q --allow-empty -m first; git branch old
		for remote in origin fork; do git init -q --bare ~/$remote.git; git remote add $remote ~/$remote.git; done
		git push -q origin main old main:theirs
		echo '# a comment' >> .git/config
		` + script)
	built, err := compile.Build(p.Machine, compile.Options{})
	controltest.Must(t, err)
	record := func() (*session.Record, error) { return &session.Record{Policy: built.Policy}, nil }
	s := &control.Session{Backend: backend.For(&built.Policy), ID: "1", SessionDir: p.Home + "/session", Project: p.Dir}
	s.Machine, s.Record = p.Machine, record
	p.guard = New(s, &report.Report{Printer: ui.Printer{W: io.Discard}}, loop.New(), built, agent.SharedDir{Outside: p.Home}, nil)
	p.guard.copies.copyNew(&built.Policy)
	p.server = &hint.Server{Recorder: &hint.Recorder{Machine: p.Machine, Record: record}, SaveTrackings: p.guard.SaveTrackings}
	return p
}

func (p macProject) sh(script string) string {
	p.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = p.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.Home, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// refusedWrite is what git prints, once for each key, where it cannot rename config.lock. It then goes on as if it had.
const refusedWrite = "error: could not write config file .git/config: Operation not permitted\n"

// run runs a command whose changes to the config are lost, and returns what the model is told.
func (p macProject) run(command string) string {
	p.Helper()
	p.sh("cp .git/config ~/config")
	output := p.sh(command)
	p.sh("cp ~/config .git/config")
	return p.report(command, refusedWrite+refusedWrite+output)
}

func (p macProject) report(command, output string) string {
	return p.server.Respond(agent.Request{Event: agent.AfterTool, Tool: agent.ShellTool, Dir: p.Dir, Text: command, Output: output}).Model
}

// upstreams lists those that git itself finds.
func (p macProject) upstreams() string {
	return strings.Join(strings.Fields(p.sh("git for-each-ref --format='%(upstream:short)' refs/heads")), " ")
}

func TestAnUpstreamThatGitCouldNotSaveIsAdded(t *testing.T) {
	for _, c := range []struct{ before, command, want string }{
		{"", "git switch -qc new && git push -u origin new", "origin/new"},
		{"", "git switch -qc new && git push -qu origin HEAD 2>&1", "origin/new"},
		{"git config remote.pushDefault fork", "git push --quiet --set-upstream fork old", "fork/old"},
		{"", "git switch -qc new && git push -u fork new", "fork/new"},
		{"", "git push -u origin --all", "origin/main origin/old"},
		{"", "git switch -c new origin/main && git push -u origin new", "origin/new"},
		{"git init -q nested", "git -C nested status; git push -u origin main", "origin/main"},
		{"", "git switch theirs", "origin/theirs"},
		{"", "git checkout --track origin/theirs", "origin/theirs"},
		{"git pack-refs --all", "git branch -u origin/old old", "origin/old"},
		{"git config push.default current; git worktree add -q linked old", "cd linked && git push -qu", "origin/old"},
		{"git worktree add -q linked old", "git -C linked push -qu origin HEAD", "origin/old"},
		{`git switch -qc "a/é#;\"']x"`, "git push -u origin HEAD", `origin/a/é#;"']x`},
	} {
		t.Run(c.command, func(t *testing.T) {
			p := newMacProject(t, c.before)
			before := p.sh("cat .git/config")
			told := p.run(c.command)
			if got := p.upstreams(); got != c.want || !strings.Contains(told, "nd7 has saved") || strings.Contains(told, "nd7 allow") || strings.Contains(told, "not saved") {
				t.Errorf("the upstreams are %q, and the model is told %q", got, told)
			}
			added, kept := strings.CutPrefix(p.sh("cat .git/config; test ! -e .git/config.lock"), before)
			if !kept || strings.Count(added, "\n") != 3*len(strings.Fields(c.want)) {
				t.Errorf("the config has gained more than the upstreams:\n%s", added)
			}
		})
	}
}

func TestNoOtherUpstreamIsSaved(t *testing.T) {
	for _, c := range []struct{ before, command, told string }{
		{"git branch -qu origin/main", "git push -u origin main", "tracks origin/main already"},
		{"git branch -qu origin/main", "git push -u fork main", "was not saved"},
		{"git config --global branch.main.remote fork", "git push -u origin main", "was not saved"},
		{"", "git push -u origin main:other", "was not saved"},
		{"", "git push -qu origin main:other", "was not saved"},
		{"", "git push -qu ../fork.git main", "was not saved"},
		{"", "git remote add new ~/fork.git && git push -u new main", "was not saved"},
		{"", "git config core.pager less", "nd7 allow --write"},
	} {
		t.Run(c.command, func(t *testing.T) {
			p := newMacProject(t, c.before)
			before := p.sh("cat .git/config")
			if told := p.run(c.command); !strings.Contains(told, c.told) || p.sh("cat .git/config") != before {
				t.Errorf("the model is told %q, and the config is\n%s", told, p.sh("cat .git/config"))
			}
		})
	}
}

func TestAnUpstreamThatRedirectsAPushIsHeld(t *testing.T) {
	p := newMacProject(t, "")
	told := p.run("git push -u fork main")
	pending, err := p.guard.Held.List(func(held.Entry) bool { return true })
	if err != nil || len(pending) != 1 || p.upstreams() != "" || !strings.Contains(told, "waits for their yes") {
		t.Fatalf("the upstreams are %q, %d changes are held (%v), and the model is told %q", p.upstreams(), len(pending), err, told)
	}
	controltest.Must(t, p.guard.Held.Accept(pending...))
	if got := p.upstreams(); got != "fork/main" {
		t.Errorf("after a yes the upstreams are %q", got)
	}
}

func TestASubmodulesPushSavesNothingInItsSuperproject(t *testing.T) {
	p := newMacProject(t, "")
	refused := strings.Replace(refusedWrite, ".git/config", p.Dir+"/.git/modules/sub/config", 1)
	p.report("git submodule foreach 'git push -u origin main'", refused+"branch 'main' set up to track 'origin/main'.\n")
	if got := p.upstreams(); got != "" {
		t.Errorf("the upstreams are %q", got)
	}
}

func TestMadeUpOutputSavesNothing(t *testing.T) {
	p := newMacProject(t, "git branch local; git clone -q . ~/other; git -C ~/other branch -q --unset-upstream")
	const configs = "cat .git/config ~/other/.git/config"
	before := p.sh(configs)
	for _, names := range [][2]string{
		{"local", "origin/local"}, {"theirs", "origin/theirs"}, {"main", "fork/main"}, {"main", "./main"}, {"../heads/main", "origin/../heads/main"},
	} {
		p.report("true", "branch '"+names[0]+"' set up to track '"+names[1]+"'.")
	}
	const main = "branch 'main' set up to track 'origin/main'."
	p.report("cd ~/other", main)
	if after := p.sh(configs); after != before {
		t.Errorf("the configs are\n%s", after)
	}
	if p.report("true", main); p.upstreams() != "origin/main" {
		t.Error("the control saves nothing either")
	}
}

func TestTheUsersOwnEditOfTheConfigWins(t *testing.T) {
	p := newMacProject(t, "")
	p.server.SaveTrackings = func(repo git.Repository, trackings []git.Tracking) error {
		p.sh("git config core.pager less; git branch -qu origin/theirs main")
		return p.guard.SaveTrackings(repo, trackings)
	}
	p.run("git push -u origin main old")
	if got := p.upstreams(); got != "origin/theirs origin/old" || p.sh("git config core.pager") != "less\n" {
		t.Errorf("the config is\n%s", p.sh("cat .git/config"))
	}
}

func TestALockedConfigIsLeftAlone(t *testing.T) {
	p := newMacProject(t, "echo mine > .git/config.lock")
	told := p.report("git push -u origin main", refusedWrite)
	if !strings.Contains(told, "another program is writing it") || p.upstreams() != "" || p.sh("cat .git/config.lock") != "mine\n" {
		t.Errorf("the model is told %q, and the config is\n%s", told, p.sh("cat .git/config"))
	}
}
