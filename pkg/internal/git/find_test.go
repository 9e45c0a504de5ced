package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// setUp runs a script in a new directory that has the repositories main and
// lib, each with one commit, and returns that directory.
func setUp(t *testing.T, script string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const prelude = `
		git config --global user.name Test
		git config --global user.email test@example.com
		git config --global protocol.file.allow always
		for r in main lib; do git init -q $r; git -C $r commit -q --allow-empty -m first; done
	`
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir = top
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + top, "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return top
}

// under puts dir before each name.
func under(dir string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// gitFiles returns the files that must be protected in every git directory, and some more paths.
func gitFiles(dir string, more ...string) []string {
	return append(under(dir, "hooks", "config", "config.worktree", "commondir"), more...)
}

func TestFind(t *testing.T) {
	const addWorktree = "git -C main worktree add -q ../linked\n"
	const addSubmodule = "git -C main submodule -q add ../lib vendor/lib\n"
	const submodule = "main/.git/modules/vendor/lib"
	withWorktree := slices.Concat(gitFiles("main/.git", "linked/.git"), under("main/.git/worktrees/linked", "commondir", "gitdir", "config.worktree"))
	for _, c := range []struct {
		name, script, root string
		// The paths in want are relative to the test's directory.
		want    Repository
		wantErr string
	}{
		{name: "a plain repository", root: "main", want: Repository{Dir: "main/.git", Protected: gitFiles("main/.git")}},
		{name: "no repository", script: "mkdir plain", root: "plain", wantErr: "no such file"},
		{name: "a repository with a linked work tree", script: addWorktree, root: "main", want: Repository{Dir: "main/.git", Protected: withWorktree}},
		{name: "a linked work tree", script: addWorktree, root: "linked", want: Repository{Dir: "main/.git", Protected: withWorktree}},
		{
			name: "a rewritten commondir is ignored", script: addWorktree + "echo $PWD/lib/.git > main/.git/worktrees/linked/commondir", root: "linked",
			want: Repository{Dir: "main/.git", Protected: withWorktree},
		},
		{
			name: "a repository with a submodule", script: addSubmodule, root: "main",
			want: Repository{Dir: "main/.git", Protected: gitFiles("main/.git", gitFiles(submodule, "main/vendor/lib/.git")...)},
		},
		{
			name: "a submodule", script: addSubmodule, root: "main/vendor/lib",
			want: Repository{Dir: submodule, Protected: gitFiles(submodule, "main/vendor/lib/.git")},
		},
		{
			name: "paths in the config", root: "main",
			script: "cd main; git config core.hooksPath .husky; git config include.path extra; git config --add include.path ../shared.conf",
			want:   Repository{Dir: "main/.git", Protected: gitFiles("main/.git", "main/.git/extra"), ConfigPaths: []string{"main/.husky", "main/shared.conf"}},
		},
		{
			name: "a .git file that names another repository", script: "mkdir p; echo 'gitdir: ../lib/.git' > p/.git", root: "p",
			want: Repository{Protected: gitFiles("lib/.git", "p/.git")}, wantErr: "does not point back",
		},
		{
			name: "a .git file copied from a work tree", script: addWorktree + "mkdir p; cp linked/.git p", root: "p",
			want: Repository{Protected: []string{"p/.git"}}, wantErr: "does not lead to a git directory",
		},
		{
			name: "a .git symlink", script: "mkdir p; ln -s ../lib/.git p/.git", root: "p",
			want: Repository{Protected: []string{"p/.git"}}, wantErr: "does not lead to a git directory",
		},
		{
			name: "a separate git directory inside the project", script: "mkdir p; git init -q --separate-git-dir p/meta p", root: "p",
			want: Repository{Protected: gitFiles("p/meta", "p/.git")},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			top := setUp(t, c.script)
			got, err := Find(filepath.Join(top, c.root))
			if (err == nil) != (c.wantErr == "") || (err != nil && !strings.Contains(err.Error(), c.wantErr)) {
				t.Errorf("got the error %v, want %q", err, c.wantErr)
			}
			want := Repository{Protected: under(top, c.want.Protected...), ConfigPaths: under(top, c.want.ConfigPaths...)}
			if c.want.Dir != "" {
				want.Dir = filepath.Join(top, c.want.Dir)
			}
			for _, r := range []*Repository{&want, &got} {
				r.Protected = slices.Compact(slices.Sorted(slices.Values(r.Protected)))
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestBare(t *testing.T) {
	top := setUp(t, "git init -q --bare bare")
	for dir, want := range map[string][]string{"bare": gitFiles(top + "/bare"), "main": nil} {
		got, err := Bare(filepath.Join(top, dir))
		if err != nil || !slices.Equal(got.Protected, want) {
			t.Errorf("%s: got %q and %v, want %q", dir, got.Protected, err, want)
		}
	}
}
