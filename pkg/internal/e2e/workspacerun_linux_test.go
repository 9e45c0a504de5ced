package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/sbpleval"
)

// copyNamed returns the directory of the project's workspace with a name.
func copyNamed(w *harness.Workspace, name string) string {
	w.T.Helper()
	found, _ := filepath.Glob(w.Path("~/.nd7-workspaces/*/" + name))
	if len(found) != 1 {
		w.T.Fatalf("the workspaces named %s are %q", name, found)
	}
	return found[0]
}

func isReduced(w *harness.Workspace) bool {
	return strings.Contains(w.Read(harness.ConfigFile), "reduced: true")
}

func initRepository(w *harness.Workspace) {
	w.Write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	w.Write("sub/file", "text")
	w.Sh("git init -q && git add . && git commit -qm first").OK()
}

func TestASessionWorksInItsWorkspace(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		initRepository(w)
		w.Write("~/work.gitconfig", "[user]\nname = At O'Work\n")
		w.Sh("git config --global includeIf.gitdir:~/project/.path ~/work.gitconfig").OK()
		w.Write("node_modules/.bin/tool", "#!/bin/sh\necho first\n")
		w.Sh("chmod +x node_modules/.bin/tool && ln -s project ~/link").OK()
		w.Setenv("PATH=" + w.Path("~/link/node_modules/.bin") + ":" + w.Bin + ":/usr/bin:/bin")
		s := w.Start("--workspace", "a")
		dir, seen := copyNamed(w, "a"), w.Project
		if isReduced(w) {
			seen = dir
			s.Said().Says(dir)
		}
		w.Write("later", "the user's")
		for _, do := range s.Profiles() {
			do("pwd -P; printenv PWD; tool").Prints(seen + "\n" + seen + "\nfirst\n")
			do(harness.Commit + " && git log -1 --format=%an").Prints("At O'Work\n")
			do("cat " + w.Path("later")).Hidden(w.Path("later"))
		}
		s.Command("sed -i s/first/second/ node_modules/.bin/tool").OK()
		s.End().OK().Says("this is the workspace a", "nd7 workspace diff a", "nd7 workspace apply a")
		w.Sh("git log --format=%s; tool; ls").Prints("first\nfirst\nlater\nnode_modules\nsub\n")

		// The same name is the same copy, however the program is named, and from inside the copy too.
		for _, program := range []string{"tool", "./node_modules/.bin/tool", "../project/node_modules/.bin/tool", w.Path("node_modules/.bin/tool")} {
			w.ND7("run", "--quiet", "--workspace", "a", program).Prints("second\n")
		}
		w.Dir = dir + "/sub"
		w.Run("pwd -P; git log --format=%s").Prints(seen + "/sub\nchange\nchange\nfirst\n")
	})
}

func TestNoGrantAboveReachesTheProjectOrAnotherWorkspace(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Project = w.Mkdir("~/src/app")
		w.Dir = w.Project
		initRepository(w)
		w.Write("~/src/lib/file", "lib")
		w.Run("echo "+harness.Secret+" > work", "--workspace", "ab").OK()
		w.Write("later", harness.Secret)
		other := copyNamed(w, "ab") + "/work"
		wide := []string{"--without", "all", "--write", "~"}
		if isReduced(w) {
			w.Run("true", "--workspace", "a", "--write", "~/src").Fails(125, "cannot guard "+w.Project)
			wide = []string{"--without", "all"}
		}
		w.Run("cat "+other, wide...).Hidden(other)
		w.Run("cat "+other, harness.OpenHome).Hidden(other)

		w.Dir = w.Path("sub")
		s := w.Start(append(wide, "--workspace", "a", "--write", "../../lib")...)
		for _, do := range s.Profiles() {
			do("touch own ~/src/lib/new && cat ../sub/file").Prints("text")
			do("cat " + other).Hidden(other)
			do("touch ../above").Refused()
			do("touch " + w.Path("above")).Refused()
		}
		w.Write("latest", harness.Secret)
		s.Allow("--read", "~/src").OK()
		s.Command("cat " + w.Path("latest")).Hidden(w.Path("latest"))
		s.Allow(w.Project).OK()
		s.Command("touch ../granted").OK()
		w.Holds(copyNamed(w, "a")+"/granted", "")
		w.Absent("sub/own", "above", "granted")
	})
}

func TestWhatIsHiddenInTheProjectIsHiddenInItsWorkspace(t *testing.T) {
	w := harness.New(t)
	w.Project = w.Mkdir("~/src/app")
	w.Dir = w.Project
	initRepository(w)
	const hidden = ".env sub/key.pem private named"
	for name := range strings.FieldsSeq(hidden) {
		w.Write(name, harness.Secret)
	}
	w.Write(".nd7.yaml", "hide: [private]\n")
	w.ND7("trust", "--yes").OK()
	w.Write(harness.ConfigFile, "projects:\n  - path: ~/src/app\n    hide: [~/src/app/named]\n")
	flags := []string{"--workspace", "a", "--preset", "dotenv", "--hide", "~/src/**/*.pem"}
	s := w.Start(flags...)
	dir := copyNamed(w, "a")
	w.Write(dir+"/new.pem", harness.Secret)
	s.Command("cat new.pem sub/file " + hidden).Says("text").Lacks(harness.Secret)
	s.Floor("cat new.pem sub/file " + hidden).Says("text").Lacks(harness.Secret)
	w.ND7("why", "read", "sub/key.pem").Exits(1).Says(dir + "/sub/key.pem")

	w.Sh("cd " + dir + " && mv private moved && mv named ~/outside/named").OK()
	s.Command("cat moved ~/outside/named sub/file").Says("text").Lacks(harness.Secret)
	w.ND7("why", "read", "moved").Exits(1).Says("was moved to " + dir + "/moved")

	s.Allow("--save", "--read", ".env").OK().Says("later sessions in ~/src/app can read ~/src/app/.env")
	s.Floor("cat .env").Prints(harness.Secret)
	w.Run("cat .env", "--preset", "dotenv").Prints(harness.Secret)
	s.Revoke("--save", "--read", ".env").OK()
	s.Floor("cat .env").Lacks(harness.Secret)
	w.Sh("cat ~/.nd7/config.yaml").Lacks(".env", "workspaces")
	s.End().OK()

	w.ND7(append([]string{"why", "read", "sub/key.pem"}, flags...)...).Exits(1)
	w.Dir = w.Path("sub")
	w.Run("true", "--workspace", "a", "--hide", "~/src", "--read", ".").Exits(125).Says("--project " + w.Project)
}

func TestGitIsGuardedInAWorkspace(t *testing.T) {
	w := harness.Repository(t)
	w.Sh(`printf '#!/bin/sh\necho hooked\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
		git remote add origin https://me:` + harness.Secret + `@example.com/app.git`).OK()
	config := w.Read(".git/config")
	s := w.Start("--workspace", "a")
	dir := copyNamed(w, "a")
	s.Command(harness.Commit).OK().Says("hooked")
	s.Command("git remote -v; cat .git/config").Says("example.com/app.git").Lacks(harness.Secret)
	s.Command("git config user.name Inside && git config core.fsmonitor planted && git config core.fsmonitor").Prints("planted\n")
	s.Command("git config --unset core.fsmonitor; git config core.pager planted; git init -q; git config core.filemode").Prints("true\n")
	s.Command("echo planted > .git/hooks/post-commit").OK()
	s.End().OK()
	w.Sh("cat " + dir + "/.git/config").Says("Inside").Lacks("planted")
	w.Holds(".git/config", config)
	w.Absent(dir+"/.git/hooks/post-commit", ".git/hooks/post-commit")
}

func TestAWorktreeCanBeMadeInAWorkspace(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		initRepository(w)
		s := w.Start("--workspace", "a")
		s.Command("git worktree add -q trees/one && git worktree add -q trees/two").OK()
		s.Command("cd trees/one && " + harness.Commit).OK()
		s.Command("git worktree remove trees/one").OK()
		s.End().OK().Lacks("held", "git:")
		s = w.Start("--workspace", "a")
		s.Command("cd trees/two && " + harness.Commit).OK()
		s.Command("git worktree remove trees/two && git worktree list | wc -l").Prints("1\n")
		s.End().OK().Lacks("held", "git:")
		w.Run("git worktree add -q ${TMPDIR:-/tmp}/three && echo kept > ${TMPDIR:-/tmp}/three/work", "--workspace", "a").OK().Says("is kept as")
		w.Absent("trees", ".git/worktrees")
	})
}

func TestASessionEndsIfItsWorkspaceNoLongerCoversTheProject(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]string{"renamed": "mv src/app src/old", "removed": "rm -rf src/app", "from above": "mv src old"} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Dir = w.Mkdir("~/src/app")
			s := w.Start("--workspace", "a", "--write", "~/outside")
			s.Command("(while :; do cat ~/src/app/new >> ~/outside/seen; touch ~/src/app/work; done) >/dev/null 2>&1 &").OK()
			dir := copyNamed(w, "a")
			w.Eventually("the session works", func() bool { return w.Exists(dir + "/work") })
			w.Dir = w.Home
			w.Sh(replace + " && mkdir -p src/app && echo new > src/app/new").OK()
			w.Eventually("the session has ended", func() bool { return strings.Contains(s.Said().Err, "was moved, removed or replaced") })
			s.End().Exits(125).Says(dir)
			w.Holds("~/outside/seen", "")
			w.Absent("~/src/app/work")
		})
	}
}

func TestLearnCountsAWorkspaceForItsProject(t *testing.T) {
	w := harness.New(t)
	w.Sh("mkdir bin && cp /bin/true bin/tool").OK()
	w.Run("bin/tool; true", "--workspace", "a", "--record").OK()
	w.ND7("learn").OK().Says("path: ~/project\n", "~/project/bin").Lacks("workspaces")
}

func TestAMacsProfileShowsOnlyTheSessionsWorkspace(t *testing.T) {
	w := harness.Repository(t)
	w.PlayMac()
	w.Write(".env", harness.Secret)
	w.Run("true", "--workspace", "ab").OK()
	r := w.ND7("run", "--workspace", "a", "bash", "-c", "pwd -P; touch work")
	dir, other := copyNamed(w, "a"), copyNamed(w, "ab")
	r.OK().Prints(dir + "\n").Says("a private copy of ~/project, at " + dir)
	w.Absent("work")

	check := func(want map[sbpleval.Request]bool, flags ...string) {
		t.Helper()
		profile, err := sbpleval.Parse(w.ND7(append([]string{"policy", "--format", "sbpl"}, flags...)...).OK().Out)
		w.Must(err)
		for request, allowed := range want {
			if profile.Check(request).Allowed != allowed {
				t.Errorf("with %q, %s on %s: want allowed to be %v", flags, request.Op, request.Path, allowed)
			}
		}
	}
	const read, write, status = "file-read-data", "file-write-data", "file-read-metadata"
	for _, wide := range [][]string{nil, {harness.OpenHome}, {"--write", "~"}, {"--without", "all", "--write", "~"}} {
		want := map[sbpleval.Request]bool{{Op: read, Path: dir + "/work"}: true, {Op: write, Path: dir + "/work"}: true}
		for above := dir; above != w.Home; above = filepath.Dir(above) {
			want[sbpleval.Request{Op: status, Path: above, Directory: true}] = true
		}
		for _, path := range []string{w.Path("sub/file"), other + "/sub/file", w.Path("~/.nd7-workspaces/another/a/file")} {
			want[sbpleval.Request{Op: read, Path: path}] = false
			want[sbpleval.Request{Op: write, Path: path}] = false
		}
		check(want, append(wide, "--workspace", "a")...)
	}
	check(map[sbpleval.Request]bool{{Op: read, Path: dir + "/.env"}: false, {Op: write, Path: dir + "/.git/config"}: false}, "--workspace", "a", "--hide", w.Path(".env"))
	check(map[sbpleval.Request]bool{{Op: read, Path: dir + "/work"}: false, {Op: write, Path: dir + "/work"}: false, {Op: write, Path: w.Path("work")}: true}, "--write", "~")
	check(map[sbpleval.Request]bool{
		{Op: write, Path: dir + "/sub/file"}: true, {Op: write, Path: dir + "/.git/index"}: true, {Op: read, Path: dir + "/work"}: true, {Op: write, Path: dir + "/work"}: false,
		{Op: "file-write-unlink", Path: dir, Directory: true}: false, {Op: "file-write-unlink", Path: filepath.Dir(dir), Directory: true}: false,
	}, "--workspace", "a", "--project", "sub", "--write", "~")
	w.ND7("policy", "--format", "sbpl", "--without", "all").OK().Lacks("workspaces")
}

func TestAPlainSessionMakesNoDirectoryForWorkspaces(t *testing.T) {
	w := harness.New(t)
	s := w.Start(harness.OpenHome)
	w.Absent("~/.nd7-workspaces")
	w.Run("echo "+harness.Secret+" > work", "--workspace", "a").OK()
	work := copyNamed(w, "a") + "/work"
	for _, do := range s.Profiles() {
		do("cat " + work).Hidden(work)
	}
}

func TestAProjectInTheTemporaryDirectoryCanHaveAWorkspace(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Project = harness.NewIn(w.T, "/tmp").Project
		w.Dir = w.Project
		initRepository(w)
		w.Dir = w.Path("sub")
		w.Run(harness.Commit+" && git status --porcelain && ls ..", "--workspace", "a").Prints("sub\n")
		w.Absent("sub/change")
	})
}

func TestUndoActsOnTheWorkspace(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start("--workspace", "a", "--undo")
	s.Command("echo changed > sub/file; echo planted > .envrc").OK()
	s.End().OK().Says(".envrc")
	dir := copyNamed(w, "a")
	w.Absent(dir + "/.envrc")
	w.Write("sub/file", "the user's")
	w.ND7("undo", "--session", "a", "--yes").OK()
	w.Holds(dir+"/sub/file", "text")
	w.Holds("sub/file", "the user's")
}
