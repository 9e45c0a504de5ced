package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend/confinedgit"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/sys/tool"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Move is what an apply does with a repository's commits.
type Move struct {
	*Repository
	// Branch gets them. It is "" for a detached HEAD.
	Branch string
	How    How
	// Start is "", or the commit from which the workspace was made if the branch lacks that.
	Start string
	// Uncommitted is true if a further commit has the uncommitted changes.
	Uncommitted bool

	tip       string
	conflicts []string
	index     []byte
}

// How is a way in which commits reach the project.
type How int

// The ways.
const (
	FastForward How = iota
	MergeCommit
	// Unfinished leaves a merge for `git commit`: it has conflicts, or only the user's own git can make its commit.
	Unfinished
	NewBranch
)

// mergeCommits does to the objects, the index and the refs what `git merge` would. The files are merged by themselves.
func (p *Plan) mergeCommits(r *Repository) error {
	if err := r.checkFinished(); err != nil || len(r.Commits) == 0 {
		return err
	}
	ours := r.ours
	if ours.Refs().Unfinished {
		return r.refusal("%s is in the middle of a merge, a rebase or the like: finish that", ours.Root)
	}
	if r.unmergeable != "" {
		return r.refusal("you have left the commit from which the workspace was made, and %s was not as that commit has it: check out that branch again", r.unmergeable)
	}
	m := Move{Repository: r, Branch: strings.TrimPrefix(ours.branch, headsPrefix), tip: r.theirs.head}
	if r.lacks[r.start] {
		m.Start = r.start
	}
	tree, conflicts, err := m.merge(p)
	if err != nil {
		return err
	}
	differences, err := r.diff(ours.head, tree, r.git)
	if err != nil {
		return err
	}
	if m.index, err = m.stage(differences, conflicts); err != nil {
		return err
	}
	objects, err1 := r.export(m.tip, tree)
	// The index comes first, since the next apply can finish from there if this one is killed.
	edits, err2 := ours.own.write(git.FileUpdate{Name: "index", Data: m.index})
	var last []checkpoint.Edit
	if m.How == Unfinished {
		last, err = ours.own.write(git.FileUpdate{Name: "MERGE_MSG", Data: []byte(m.message() + "\n")}, git.FileUpdate{Name: "MERGE_HEAD", Data: []byte(m.tip + "\n")})
	} else {
		last, err = ours.move(ours.branch, ours.head, m.tip, "nd7 workspace apply "+p.c.Name)
	}
	p.add(m, differences, slices.Concat(ours.own.unchanged(""), ours.common.unchanged(ours.branch), objects, edits, last))
	return cmp.Or(err1, err2, err)
}

const headsPrefix = "refs/heads/"

func (p *Plan) add(m Move, differences map[string]difference, edits []checkpoint.Edit) {
	p.Moves, p.gitEdits = append(p.Moves, m), append(p.gitEdits, edits...)
	for _, name := range slices.Sorted(maps.Keys(differences)) {
		p.Committed = append(p.Committed, filepath.Join(m.Name, name))
	}
}

// checkFinished refuses a workspace whose files are half of one commit and half of another.
func (r *Repository) checkFinished() error {
	if git.Unfinished(r.theirs.refs.Targets, func(name string) bool {
		e, _ := r.c.versions.Find(r.c.now, r.theirs.gitDir+"/"+name) // Its refs have been read from there.
		return e != nil
	}) {
		return ui.Notef("the workspace is in the middle of a merge, a rebase or the like: have the agent finish that, or do it in").
			Hint(shellword.Join("nd7", "run", "--workspace", r.c.Name, "bash"))
	}
	return nil
}

func (r *Repository) refusal(format string, args ...any) error {
	return ui.Notef(format+", or only make a branch with", args...).Hint(shellword.Join("nd7", "workspace", "apply", r.c.Name, "--branch", r.c.Name))
}

func (m *Move) message() string { return fmt.Sprintf("Merge workspace '%s'", m.c.Name) }

// merge chooses the way, and returns the tree that the index is to have.
func (m *Move) merge(p *Plan) (tree string, conflicts map[string]git.IndexEntry, err error) {
	if m.mergeBase == m.ours.head {
		return m.tip, nil, nil
	}
	if err := errors.Join(m.git.Write("HEAD", m.ours.head+"\n"), m.git.Write("packed-refs", m.tip+" "+headsPrefix+theirLabel+"\n")); err != nil {
		return "", nil, err
	}
	if tree, conflicts, err = m.c.mergeTree(m.git); err != nil {
		return "", nil, err
	}
	if tree, err = m.resolve(tree, conflicts, p); err != nil {
		return "", nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(conflicts)) {
		m.conflicts = append(m.conflicts, filepath.Join(m.Name, name))
	}
	user, known := m.asUser(m.git)
	if m.How = Unfinished; len(conflicts) > 0 || !known || m.askOwnGit("config", "--type=bool", "commit.gpgsign") == "true" {
		return tree, conflicts, nil
	}
	out, err := user.Run(m.c.ctx, m.message(), "commit-tree", tree, "-p", m.ours.head, "-p", m.tip)
	m.How, m.tip = MergeCommit, strings.TrimSpace(out)
	return tree, nil, err
}

// writeTree returns a tree with the changes that update-index makes, given some input and arguments.
func (r *Repository) writeTree(g *confinedgit.Git, tree, input string, args ...string) (string, error) {
	g = g.With("GIT_INDEX_FILE=" + g.Dir + "/next")
	_, err1 := g.Run(r.c.ctx, "", "read-tree", r.orEmpty(tree))
	_, err2 := g.Run(r.c.ctx, input, append([]string{"update-index"}, args...)...)
	tree, err3 := g.Run(r.c.ctx, "", "write-tree")
	return strings.TrimSpace(tree), cmp.Or(err1, err2, err3)
}

// askOwnGit returns the answer of the user's git in the project, or "". It is for questions about the config, and reads nothing of the workspace's.
func (r *Repository) askOwnGit(args ...string) string {
	cmd := tool.Command(r.c.ctx, r.c.store.TrustedEnv(&r.c.session.Policy), r.git.Program, args...)
	cmd.Dir = r.ours.Root
	out, _ := cmd.Output() // It fails if the config has no answer.
	return strings.TrimSpace(string(out))
}

// asUser returns a git that commits under the user's name, and whether the user has one. Otherwise the name is nd7's.
func (r *Repository) asUser(g *confinedgit.Git) (_ *confinedgit.Git, known bool) {
	name, rest, _ := strings.Cut(r.askOwnGit("var", "GIT_COMMITTER_IDENT"), " <")
	email, _, known := strings.Cut(rest, ">")
	name = cmp.Or(name, "nd7")
	return g.With("GIT_AUTHOR_NAME="+name, "GIT_AUTHOR_EMAIL="+email, "GIT_COMMITTER_NAME="+name, "GIT_COMMITTER_EMAIL="+email, "TZ="+r.c.store.Env.Get("TZ")), known
}
