package workspace

import (
	"cmp"
	"crypto/sha256"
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
	// Uncommitted is true if a further commit has the uncommitted changes.
	Uncommitted bool

	tip       string
	conflicts []string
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
	m := Move{Repository: r, Branch: strings.TrimPrefix(ours.branch, headsPrefix), tip: r.theirs.head}
	tree, conflicts, err := m.merge()
	if err != nil {
		return err
	}
	differences, err := r.diff(ours.head, tree, r.git)
	if err != nil {
		return err
	}
	index, err := m.stage(differences, conflicts)
	if err != nil {
		return err
	}
	objects, err1 := r.export(m.tip, tree)
	// The index comes first, since the next apply can finish from there if this one is killed.
	edits, err2 := ours.own.write(git.FileUpdate{Name: "index", Data: index})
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
func (m *Move) merge() (tree string, conflicts map[string]git.IndexEntry, err error) {
	if m.mergeBase == m.ours.head {
		return m.tip, nil, nil
	}
	if err := errors.Join(m.git.Write("HEAD", m.ours.head+"\n"), m.git.Write("packed-refs", m.tip+" "+headsPrefix+theirLabel+"\n")); err != nil {
		return "", nil, err
	}
	if tree, conflicts, err = m.c.mergeTree(m.git); err != nil {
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

// stage returns the project's index after the merge. It refuses to replace what exists only there.
func (m *Move) stage(differences map[string]difference, conflicts map[string]git.IndexEntry) ([]byte, error) {
	changes := maps.Clone(conflicts)
	if changes == nil {
		changes = map[string]git.IndexEntry{}
	}
	for name, d := range differences {
		if _, clashes := conflicts[name]; !clashes {
			changes[name] = git.IndexEntry{d.to}
		}
	}
	staged, err := m.staged()
	if err != nil {
		return nil, err
	}
	for _, name := range staged {
		want, changed := changes[name]
		now := m.ours.index.Entry(name)
		file, _ := m.c.versions.AddFile(m.c.ctx, filepath.Join(m.ours.Root, name)) // What cannot be read is not what is staged.
		switch {
		case changed && (now == want || now[0].ID == m.c.stageOf(file, m.isSHA256()).ID):
		case changed:
			return nil, m.refusal("you have staged a version of %s that the commits would replace: commit or unstage it", filepath.Join(m.Name, name))
		case m.How == Unfinished:
			return nil, m.refusal("the commit of the merge would take in what you have staged, such as %s: commit or unstage that", filepath.Join(m.Name, name))
		}
	}
	return m.ours.index.With(changes)
}

// staged returns the names whose entries in the project's index differ from its commit.
func (r *Repository) staged() ([]string, error) {
	index, err := r.ours.index.With(nil)
	if err != nil || index == nil {
		return nil, err
	}
	if err := r.git.Write("index", string(index)); err != nil {
		return nil, err
	}
	out, err := r.git.Run(r.c.ctx, "", "diff-index", "--cached", "--name-only", "-z", r.orEmpty(r.ours.head))
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// export returns the edits that give the project a pack with some objects and all that they need, and the new files of Git LFS.
func (r *Repository) export(ids ...string) (edits []checkpoint.Edit, err error) {
	c := r.c
	add := func(name string, want *checkpoint.Entry) error {
		was, err := r.ours.common.version(name)
		if was == nil {
			edits = append(edits, checkpoint.Edit{Path: filepath.Join(r.ours.CommonDir, name), GitDir: r.ours.CommonDir, Want: want})
		}
		return err
	}
	name, err := r.git.Run(c.ctx, r.newTo(ids...), "pack-objects", "--revs", "--quiet", "--non-empty", "outgoing")
	for _, suffix := range []string{".pack", ".idx"} {
		if name = strings.TrimSpace(name); err == nil && git.IsObjectID(name) {
			file, unread := c.versions.AddFile(c.ctx, r.git.Dir+"/outgoing-"+name+suffix)
			if err = unread; err == nil && !is(file, checkpoint.File) {
				err = errors.New("git has written no pack")
			}
			err = cmp.Or(err, add("objects/pack/pack-"+name+suffix, file))
		}
	}
	large := r.theirs.gitDir + "/lfs/objects"
	return edits, cmp.Or(err, c.versions.Compare(c.first, c.now, func(change checkpoint.Change) {
		if !within(change.Path, large) || !is(change.New, checkpoint.File) || change.New.Skipped != checkpoint.Held {
			return
		}
		hash := sha256.New()
		err = cmp.Or(err, c.versions.WriteContent(hash, change.New))
		if id := fmt.Sprintf("%x", hash.Sum(nil)); id == change.New.Name {
			err = cmp.Or(err, add(filepath.Join("lfs/objects", id[:2], id[2:4], id), change.New))
		}
	}), err)
}
