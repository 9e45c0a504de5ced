package compile

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/git/jj"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// WorkspaceRoot returns the nearest Jujutsu workspace, at or above dir and below the home directory, or "".
func (m Machine) WorkspaceRoot(dir string) string {
	for ; !m.HoldsHome(dir); dir = filepath.Dir(dir) {
		if jj.IsWorkspace(dir) {
			return dir
		}
	}
	return ""
}

// jujutsu guards the project's Jujutsu workspace. For a second workspace it adds the data of the
// shared repository, and not its directory, so no config can appear there. All hidden paths must be known.
func (b *builder) jujutsu() {
	root := b.WorkspaceRoot(b.Policy.Project)
	if root == "" {
		return
	}
	b.guardWorkspace(root)
	hidden := b.hiddenFromJujutsu(root)
	if hidden != "" {
		b.Warnings = append(b.Warnings, ui.Notef("jj: no .gitignore names the hidden %s, so jj would record it as empty; add it to one", ui.Tilde(hidden, b.Home)))
	}
	repo, err := jj.Shared(root)
	b.reveal(root, repo.Root)
	for _, dir := range jj.Configs(root, cmp.Or(repo.Root, root)) {
		b.reveal(b.present([]string{"$CONFIG/jj/" + dir})...)
	}
	switch {
	case err != nil:
		b.Warnings = append(b.Warnings, ui.Notef("jj: %v", err))
	case repo.Dir == "":
	case hidden != "":
		b.Warnings = append(b.Warnings, ui.Notef("jj: until then %s stays read-only", repo.Dir))
	case b.HoldsHome(repo.Root):
		b.Warnings = append(b.Warnings, ui.Notef("jj: %s stays read-only, because its repository holds the home directory", repo.Dir))
	case repo.GitDir == "":
		b.Warnings = append(b.Warnings, ui.Notef("jj: %s keeps its commits in a git directory elsewhere; to commit, --write that and %s", repo.Dir, repo.Root))
	default:
		b.shareRepository(root, repo)
	}
}

func (b *builder) shareRepository(root string, repo jj.Repository) {
	stored := git.At(repo.GitDir)
	if repo.GitDir != jj.InnerGitDir(repo.Root) {
		stored = git.At(repo.Root)
	}
	if _, err := stored.Files(); err != nil || stored.GitDir != repo.GitDir {
		b.Warnings = append(b.Warnings, ui.Notef("jj: %s stays read-only, because nd7 cannot protect all its hooks and config", repo.GitDir))
		return
	}
	b.show(root, repo.Dir) // Without the root, jj would take the rest of the workspace for deleted.
	for _, dir := range append(repo.Data, repo.GitDir) {
		b.add(b.presetGrant(policy.Rule{Kind: policy.Write, Path: dir, Source: fromGit})...)
	}
	b.guardRepository(stored, fromGit)
}

// guardWorkspace protects what makes jj run a program, if root is a workspace that the session can write.
func (b *builder) guardWorkspace(root string) {
	if !jj.IsWorkspace(root) || b.Policy.Access(policy.Command, root) != policy.Writable {
		return
	}
	b.guardRepository(git.At(jj.InnerGitDir(root)), fromGit)
	b.protectGitFiles(jj.Protected(root), fromGit)
}

// hiddenFromJujutsu returns a hidden path that jj would take into its snapshot of a workspace, or "".
func (b *builder) hiddenFromJujutsu(root string) string {
	for _, r := range b.Policy.Rules {
		if r.Kind != policy.Hide || r.Pattern != "" || !strings.HasPrefix(r.Path, root+"/") {
			continue
		}
		if info, err := os.Lstat(r.Path); err == nil && !git.Ignored(root, anyFileAt(r.Path, info)) {
			return r.Path
		}
	}
	return ""
}

// anyFileAt returns a path itself, or a file in it if it is a directory. Both dir/ and dir/* ignore that.
func anyFileAt(path string, info os.FileInfo) string {
	if info.IsDir() {
		return path + "/any"
	}
	return path
}
