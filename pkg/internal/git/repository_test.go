package git

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// shell runs a script in a directory that is also its home, and returns what it printed.
func shell(t testing.TB, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	cmd.Env = userAt(dir).Env
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return string(out)
}

func userAt(home string) User {
	return User{Home: home, Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}}
}

func realTempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func write(t testing.TB, file, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// setUp runs a script in a new directory that has the repositories main and
// lib, each with one commit, and returns that directory.
func setUp(t *testing.T, script string) string {
	t.Helper()
	top := realTempDir(t)
	const prelude = `
		git config --global user.name Test
		git config --global user.email test@example.com
		git config --global protocol.file.allow always
		for r in main lib; do git init -q $r; git -C $r commit -q --allow-empty -m first; done
	`
	shell(t, top, prelude+script)
	return top
}

// found is what is known of a repository. Dir is its common directory, if that is verified.
type found struct {
	Dir                    string
	Protected, ConfigPaths []string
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
		want    found
		wantErr string
	}{
		{name: "a plain repository", root: "main", want: found{Dir: "main/.git", Protected: gitFiles("main/.git")}},
		{name: "no repository", script: "mkdir plain", root: "plain"},
		{name: "a bare repository", script: "git init -q --bare bare", root: "bare", want: found{Protected: gitFiles("bare")}},
		{
			name: "a work tree that looks like a bare repository", script: "cd main; mkdir objects refs; touch HEAD", root: "main",
			want: found{Dir: "main/.git", Protected: gitFiles("main/.git")},
		},
		{name: "a repository with a linked work tree", script: addWorktree, root: "main", want: found{Dir: "main/.git", Protected: withWorktree}},
		{name: "a linked work tree", script: addWorktree, root: "linked", want: found{Dir: "main/.git", Protected: withWorktree}},
		{
			name: "a rewritten commondir is ignored", script: addWorktree + "echo $PWD/lib/.git > main/.git/worktrees/linked/commondir", root: "linked",
			want: found{Dir: "main/.git", Protected: withWorktree},
		},
		{
			name: "a repository with a submodule", script: addSubmodule, root: "main",
			want: found{Dir: "main/.git", Protected: gitFiles("main/.git", gitFiles(submodule, "main/vendor/lib/.git")...)},
		},
		{
			name: "a submodule", script: addSubmodule, root: "main/vendor/lib",
			want: found{Dir: submodule, Protected: gitFiles(submodule, "main/vendor/lib/.git")},
		},
		{
			name: "paths in the config", root: "main",
			script: "cd main; git config core.hooksPath .husky; git config include.path extra; git config --add include.path ../shared.conf",
			want:   found{Dir: "main/.git", Protected: gitFiles("main/.git"), ConfigPaths: []string{"main/.git/extra", "main/shared.conf", "main/.git/.husky", "main/.husky"}},
		},
		{
			name: "paths in included files", root: "main",
			script: `printf '[includeIf "onbranch:other"] path = ~/a # why\n' >> main/.git/config; printf '[include]\npath = b' > a; printf '[core] hooksPath = "h"; why' > b`,
			want:   found{Dir: "main/.git", Protected: gitFiles("main/.git"), ConfigPaths: []string{"a", "b", "main/.git/h", "main/h"}},
		},
		{
			name: "paths in the user's config", root: "main", script: `git config --global include.path more; git config -f more core.hooksPath '~/hooks'`,
			want: found{Dir: "main/.git", Protected: gitFiles("main/.git"), ConfigPaths: []string{"more", "hooks"}},
		},
		{
			name: "hooks at the top of the work tree", root: "main", script: "git -C main config core.hooksPath .",
			want: found{Dir: "main/.git", Protected: gitFiles("main/.git")}, wantErr: "holds the repository",
		},
		{
			name: "a config that includes itself", script: "printf '[include]\npath = config\npath = config\npath = config\n' >> main/.git/config", root: "main",
			want: found{Dir: "main/.git", Protected: gitFiles("main/.git"), ConfigPaths: []string{"main/.git/config"}}, wantErr: "includes too many files",
		},
		{
			name: "a .git file that names another repository", script: "mkdir p; echo 'gitdir: ../lib/.git' > p/.git", root: "p",
			want: found{Protected: gitFiles("lib/.git", "p/.git")}, wantErr: "does not point back",
		},
		{
			name: "a .git file copied from a work tree", script: addWorktree + "mkdir p; cp linked/.git p", root: "p",
			want: found{Protected: append([]string{"p/.git"}, withWorktree...)}, wantErr: "does not point back",
		},
		{
			name: "a .git file that leads nowhere", script: "mkdir p; echo 'gitdir: ../lib' > p/.git", root: "p",
			want: found{Protected: []string{"p/.git"}}, wantErr: "does not lead to a git directory",
		},
		{
			name: "a .git symlink", script: "mkdir p; ln -s ../lib/.git p/.git", root: "p",
			want: found{Protected: gitFiles("lib/.git", "p/.git")}, wantErr: "does not point back",
		},
		{
			name: "a separate git directory inside the project", script: "mkdir p; git init -q --separate-git-dir p/meta p", root: "p",
			want: found{Protected: gitFiles("p/meta", "p/.git")},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			top := setUp(t, c.script)
			repo := At(filepath.Join(top, c.root))
			files, err := repo.Files()
			named, namedErr := userAt(top).Named(repo, nil)
			err = errors.Join(repo.Problem(), err, namedErr)
			isUsers := func(path string) bool { return path == top+"/.gitconfig" || path == top+"/.config/git/config" }
			got := found{Protected: files.Protected, ConfigPaths: slices.Concat(slices.DeleteFunc(named.Configs, isUsers), named.HookDirs)}
			if repo.Verified() {
				got.Dir = repo.CommonDir
			}
			if (err == nil) != (c.wantErr == "") || (err != nil && !strings.Contains(err.Error(), c.wantErr)) {
				t.Errorf("got the error %v, want %q", err, c.wantErr)
			}
			want := found{Protected: under(top, c.want.Protected...), ConfigPaths: under(top, c.want.ConfigPaths...)}
			if c.want.Dir != "" {
				want.Dir = filepath.Join(top, c.want.Dir)
			}
			for _, r := range []*found{&want, &got} {
				r.Protected = slices.Compact(slices.Sorted(slices.Values(r.Protected)))
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
