package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// branchesName is the file that has, for each repository, the commit at which a branch was last made.
const branchesName = "branches.json"

// PlanBranch plans to make a branch with the workspace's commits, and one more for its uncommitted changes. It changes no file of the project.
func (c *Comparison) PlanBranch(branch string) (*Plan, error) {
	if len(c.Repositories) == 0 {
		return nil, fmt.Errorf("%s has no repository in which to make a branch", c.Origin)
	}
	p := &Plan{c: c}
	for _, f := range c.Files {
		if f.Pending() && c.repositoryOf(f.Name) == nil {
			p.leave(Left{Name: f.Name, Why: "it is in no repository"})
		} else if f.Pending() && f.Left.Why != "" {
			p.leave(f.Left)
		}
	}
	for _, r := range c.Repositories {
		if err := p.branch(r, branch); err != nil {
			return nil, err
		}
	}
	p.Left = append(p.Left, c.History()...)
	return p, p.hold(func(string) bool { return false })
}

func (p *Plan) branch(r *Repository, branch string) error {
	if err := r.checkFinished(); err != nil {
		return err
	}
	m := Move{Repository: r, Branch: branch, How: NewBranch, tip: r.theirs.head}
	if err := p.commitRest(&m); err != nil || (len(r.Commits) == 0 && !m.Uncommitted) {
		return err
	}
	ref := headsPrefix + branch
	if r.ours.common.refs.Targets[ref] != "" || ref == r.ours.branch {
		return fmt.Errorf("the branch %s exists already: choose another name", branch)
	}
	if branch == "HEAD" || strings.HasPrefix(branch, "-") || !git.ValidRefName(ref) {
		return fmt.Errorf("%q is not a valid name for a branch", branch)
	}
	differences, err1 := r.diff(r.mergeBase, m.tip, r.git)
	objects, err2 := r.export(m.tip)
	edits, err3 := r.ours.move(ref, "", m.tip, "nd7 workspace apply "+p.c.Name)
	p.add(m, differences, append(objects, edits...))
	return cmp.Or(err1, err2, err3)
}

// commitRest commits the files that the workspace has changed, on top of its own commits.
func (p *Plan) commitRest(m *Move) error {
	c := p.c
	var names []string
	for _, f := range c.Files {
		if f.Left.Why == "" && f.Change().OfFile() && c.repositoryOf(f.Name) == m.Repository {
			names = append(names, m.inner(f.Name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	root := c.Dir + "/" + m.Name
	g := m.git.Seeing(c.Dir).With("GIT_WORK_TREE="+root, "GIT_INDEX_FILE="+m.git.Dir+"/rest")
	run := func(input string, args ...string) (string, error) {
		return g.Run(c.ctx, input, append([]string{"-C", root}, args...)...)
	}
	// Without its filter, a file would be committed as it is: in the clear, say.
	out, err := run(strings.Join(names, "\x00"), "check-attr", "-z", "--stdin", "filter")
	var plain strings.Builder
	for parts := strings.Split(out, "\x00"); len(parts) >= 3; parts = parts[3:] {
		if parts[2] == "unspecified" || parts[2] == "unset" {
			plain.WriteString(parts[0] + "\x00")
		} else {
			p.leave(Left{Name: strings.TrimPrefix(m.Name+"/"+parts[0], "./"), Why: "it has a filter, so the branch has it only as the workspace has committed it"})
		}
	}
	_, err1 := run("", "read-tree", m.orEmpty(m.tip))
	_, err2 := run(plain.String(), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	tree, err3 := run("", "write-tree")
	if err := cmp.Or(err, err1, err2, err3); err != nil {
		return err
	}
	args := []string{"commit-tree", strings.TrimSpace(tree)}
	if differences, err := m.diff(m.tip, args[1], m.git); err != nil || len(differences) == 0 {
		return err
	}
	if m.tip != "" {
		args = append(args, "-p", m.tip)
	}
	user, _ := m.asUser(m.git)
	out, err = user.Run(c.ctx, fmt.Sprintf("Add the uncommitted changes of workspace '%s'", c.Name), args...)
	m.Uncommitted, m.tip = true, strings.TrimSpace(out)
	return err
}

func (w *Workspace) branches() (tips map[string]string, err error) {
	tips = map[string]string{}
	if err := readJSON(w.path(branchesName), &tips); !errors.Is(err, fs.ErrNotExist) {
		return tips, err
	}
	return tips, nil
}

func (p *Plan) recordBranches() error {
	tips, err := p.c.branches()
	for _, m := range p.Moves {
		if m.How == NewBranch && err == nil {
			tips[m.Name] = m.tip
			err = writeJSON(p.c.path(branchesName), tips)
		}
	}
	return err
}

// Work counts what would be lost with a workspace.
type Work struct {
	Commits int `json:"commits"`
	Files   int `json:"files"`
	// Others counts the other branches, the new repositories and the held changes.
	Others int `json:"others"`
}

// Unapplied counts the work that the project has neither in its files nor on any branch. What tools can make again is none.
func (c *Comparison) Unapplied() (work Work, err error) {
	branches, err := c.branches()
	if err != nil {
		return work, err
	}
	// onBranch has the files of the commits that the project has.
	onBranch := map[*Repository][]map[string]difference{}
	for _, r := range c.Repositories {
		for _, tip := range []string{r.theirs.head, branches[r.Name]} {
			if tip == "" || (tip == r.theirs.head && len(r.Commits) == 0) {
				continue
			}
			kept, err := r.isKept(tip)
			if err != nil {
				return work, err
			}
			if !kept && tip == r.theirs.head {
				work.Commits += len(r.Commits)
			} else if differences, err := r.diff(r.mergeBase, tip, r.git); kept && err == nil { // Git may have pruned the commit.
				onBranch[r] = append(onBranch[r], differences)
			}
		}
	}
	for _, f := range c.Files {
		if r := c.repositoryOf(f.Name); f.Pending() && !f.Left.Output && !r.hasAny(onBranch[r], f.Name, f.Theirs) {
			work.Files++
		}
	}
	waiting, err := c.heldChanges()
	work.Others = len(c.History()) + len(waiting)
	return work, err
}

// hasAny reports whether any of some commits gives a file a version.
func (r *Repository) hasAny(commits []map[string]difference, name string, e *checkpoint.Entry) bool {
	for _, differences := range commits {
		if d, differs := differences[r.inner(name)]; differs && d.to == r.c.stageOf(e, r.isSHA256()) {
			return true
		}
	}
	return false
}
