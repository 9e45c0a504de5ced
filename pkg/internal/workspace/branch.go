package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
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
	p.Left = Leaving(slices.DeleteFunc(slices.Clone(c.Files), func(f *File) bool { return f.Left.Why == "" || !f.Pending() }))
	for _, f := range c.Files {
		if f.Pending() && f.Left.Why == "" && (f.wasHeld || c.repositoryOf(f.Name) == nil) {
			p.Left = append(p.Left, Left{Name: f.Name, Why: "it is held, or in no repository"})
		}
	}
	for _, r := range c.Repositories {
		if err := p.branch(r, branch); err != nil {
			return nil, err
		}
	}
	p.Left = append(p.Left, c.History()...)
	return p, p.hold()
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
	for _, f := range c.touched {
		if f.Left.Why == "" && !is(f.Theirs, checkpoint.Directory) && c.repositoryOf(f.Name) == m.Repository {
			names = append(names, m.inner(f.Name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	g := m.git.Seeing(c.Dir).In(c.Dir + "/" + m.Name)
	// Without its filter, a file would be committed as it is: in the clear, say.
	out, err := g.Run(c.ctx, strings.Join(names, "\x00"), "check-attr", "-z", "--stdin", "filter")
	var plain strings.Builder
	for parts := strings.Split(out, "\x00"); len(parts) >= 3; parts = parts[3:] {
		if parts[2] == "unspecified" || parts[2] == "unset" {
			plain.WriteString(parts[0] + "\x00")
		} else {
			p.Left = append(p.Left, Left{Name: strings.TrimPrefix(m.Name+"/"+parts[0], "./"), Why: "it has a filter, so the branch has it only as the workspace has committed it"})
		}
	}
	if err != nil {
		return err
	}
	tree, err := m.writeTree(g, m.tip, plain.String(), "--add", "--remove", "--replace", "-z", "--stdin")
	if err != nil {
		return err
	}
	if differences, err := m.diff(m.tip, tree, m.git); err != nil || len(differences) == 0 {
		return err
	}
	args := []string{"commit-tree", tree}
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
