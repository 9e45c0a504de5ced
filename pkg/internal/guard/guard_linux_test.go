package guard

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files maps paths in a home to their content. "-" stands for nothing at all, and @ for the home.
type files map[string]string

func (f files) write(t *testing.T, home string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(home, name)
		must(t, os.RemoveAll(path))
		if content != "-" {
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "@", home)), 0o600))
		}
	}
}

func (f files) check(t *testing.T, home string) {
	t.Helper()
	for name, want := range f {
		got, err := os.ReadFile(filepath.Join(home, name))
		if (err != nil) != (want == "-") || (err == nil && string(got) != want) {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

const config = "[core]\n\tfilemode = true\n"

// project is a repository with a linked work tree inside it.
var project = files{
	"p/.git/HEAD": "ref: refs/heads/main\n", "p/.git/config": config, "p/.git/objects/file": "", "p/.git/refs/file": "",
	"p/.git/worktrees/w/HEAD": "ref: refs/heads/w\n", "p/.git/worktrees/w/commondir": "../..\n", "p/.git/worktrees/w/gitdir": "@/p/w/.git\n",
	"p/w/.git": "gitdir: @/p/.git/worktrees/w\n",
}

// planFor returns the policy of a Linux session in the project, which it makes.
func planFor(t *testing.T) (plan *compile.Result, home string) {
	home = safefile.Resolve("/", t.TempDir())
	project.write(t, home)
	plan = &compile.Result{Temp: "/no-tmp", Policy: policy.Policy{System: policy.Linux, Project: home + "/p"}}
	plan.Search = &git.Search{}
	plan.Repositories = plan.Search.Below([]string{home + "/p"}, func(string) bool { return false })
	plan.Policy.Rules = []policy.Rule{{Kind: policy.Write, Path: home + "/p"}}
	for _, name := range []string{"config", "hooks", "commondir", "config.worktree"} {
		plan.GitFiles = append(plan.GitFiles, home+"/p/.git/"+name)
		plan.Policy.Rules = append(plan.Policy.Rules, policy.Rule{Kind: policy.Protect, Path: home + "/p/.git/" + name, Source: policy.FromPreset("git")})
	}
	return plan, home
}

// start returns a guard whose loop never runs, and what it prints. The name "copy" in the home leads to the directory of the config's copy.
func start(t *testing.T, undo string) (g *Guard, home string, out *bytes.Buffer) {
	plan, home := planFor(t)
	s := &control.Session{Backend: backend.For(&plan.Policy), ID: "1", SessionDir: home + "/session", Project: plan.Policy.Project}
	s.Home, s.AccountHome = home, home
	record := &session.Record{Policy: plan.Policy}
	s.Record = func() (*session.Record, error) { return record, nil }
	out = &bytes.Buffer{}
	g = New(s, &report.Report{Printer: ui.Printer{W: out}}, loop.New(), plan, agent.SharedDir{Outside: home}, func(string) string { return undo })
	t.Cleanup(g.Close)
	must(t, g.Prepare(plan))
	must(t, os.Symlink(filepath.Dir(g.copies.configs[0].Private), home+"/copy"))
	g.Start()
	return g, home, out
}

func TestWhatBecomesOfAChange(t *testing.T) {
	const (
		remote = "[remote \"a\"]\n\turl = https://a.test/a\n"
		other  = "[remote \"a\"]\n\turl = https://me:secret%zz.test/b\n"
		pager  = "[pager]\n\tlog = p\n"
		rebase = "[branch \"b\"]\n\trebase = true\n"
	)
	for name, c := range map[string]struct {
		change, want files
		undo         string
		// says is a part of what the user is told, or "" if that is nothing.
		says string
	}{
		"none": {want: files{"p/.git/config": config, "copy/config": config}},
		"a harmless key inside": {
			change: files{"copy/config": config + rebase}, want: files{"p/.git/config": config + rebase},
		},
		"a harmless key outside": {
			change: files{"p/.git/config": config + rebase}, want: files{"copy/config": config + rebase},
		},
		"a program inside": {
			change: files{"copy/config": config + pager}, want: files{"p/.git/config": config}, says: "+ pager.log = p",
		},
		"a program outside": {
			change: files{"p/.git/config": config + pager}, want: files{"copy/config": config + pager}, says: "outside the session: pager.log",
		},
		"a first remote": {
			change: files{"copy/config": config + remote}, want: files{"p/.git/config": config}, says: "+ remote.a.url = https://a.test/a",
		},
		"one key on both sides": {
			change: files{"copy/config": config + remote, "p/.git/config": config + other},
			want:   files{"copy/config": config + other, "p/.git/config": config + other}, says: "outside the session: remote.a.url",
		},
		"a broken copy": {
			change: files{"copy/config": "[x"}, want: files{"p/.git/config": config, ".nd7/kept/1/config": "[x"}, says: "were not saved",
		},
		"a broken file":  {change: files{"p/.git/config": "[x"}, want: files{"p/.git/config": "[x"}},
		"a removed copy": {change: files{"copy/config": "-"}, want: files{"copy/config": config}},
		"a new commondir": {
			change: files{"p/.git/commondir": "/other"}, want: files{"p/.git/commondir": "-"}, says: "+/other",
		},
		"a worktree's commondir": {
			change: files{"p/.git/worktrees/w/commondir": "/other"}, want: files{"p/.git/worktrees/w/commondir": "../..\n"}, says: "+/other",
		},
		"a worktree's .git": {
			change: files{"p/w/.git": "gitdir: /other"}, says: "+gitdir: /other",
		},
		"a worktree's config": {
			change: files{"p/.git/worktrees/w/config.worktree": pager}, want: files{"p/.git/worktrees/w/config.worktree": ""}, says: "+ pager.log = p",
		},
		"a sparse checkout":      {change: files{"p/.git/worktrees/w/config.worktree": "[core]\nsparseCheckout = true\n"}},
		"a removed worktree":     {change: files{"p/.git/worktrees/w": "-", "p/w": "-"}},
		"a pruned worktree":      {change: files{"p/.git/worktrees/w": "-"}, undo: "nd7 undo --to 7", says: "nd7 undo --to 7"},
		"one with no checkpoint": {change: files{"p/.git/worktrees/w": "-"}, want: files{"p/.git/worktrees/w/HEAD": "-"}, says: "no checkpoint has them"},
	} {
		t.Run(name, func(t *testing.T) {
			g, home, out := start(t, c.undo)
			c.change.write(t, home)
			g.OnBoundary()
			g.AfterTool()
			g.Finish(func() *held.Dialog { return nil })
			c.want.check(t, home)
			pending, err := g.Held.List(held.Any)
			must(t, err)
			out.WriteString(strings.Join(held.Describe(pending, home), "\n"))
			if said := out.String(); !strings.Contains(said, c.says) || (said == "") != (c.says == "") || strings.Contains(said, "secret") {
				t.Errorf("it said %q, want %q", said, c.says)
			}
		})
	}
}

func TestWhatEachBackEndLeavesUnprotected(t *testing.T) {
	for name, c := range map[string]struct {
		system  policy.System
		reduced bool
		want    []string
	}{
		"namespaces": {policy.Linux, false, []string{"hooks", "commondir", "config.worktree"}},
		"Landlock":   {policy.Linux, true, []string{"config", "hooks", "commondir", "config.worktree"}},
		"Seatbelt":   {policy.Darwin, false, nil},
	} {
		plan, home := planFor(t)
		plan.Policy.System, plan.Policy.Reduced = c.system, c.reduced
		is := func(path, name string) bool { return path == home+"/p/.git/"+name }
		if got := unprotected(&plan.Policy); !slices.EqualFunc(got, c.want, is) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOnlyARepositoryOutOfReachIsTrusted(t *testing.T) {
	g, home, _ := start(t, "")
	must(t, os.Symlink("p/w", home+"/link"))
	for path, want := range map[string]bool{
		home + "/other.git": true, home + "/p": false, home + "/p/new.git": false, home + "/link": false, "/proc/self/cwd/a": false, "/dev/fd/3": false,
	} {
		if g.copies.outOfReach(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestKeptFilesWithOneNameAreNumbered(t *testing.T) {
	home := t.TempDir()
	files{"a/config": "a", "b/config": "b", "c/config/file": "c"}.write(t, home)
	for _, name := range []string{"a", "b", "c"} {
		teller{kept: home + "/kept"}.keep(filepath.Join(home, name, "config"))
	}
	files{"kept/config": "a", "kept/config.2": "b", "kept/config.3/file": "c"}.check(t, home)
}
