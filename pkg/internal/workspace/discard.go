package workspace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
)

// Work counts what would be lost with a workspace.
type Work struct {
	Commits int `json:"commits"`
	Files   int `json:"files"`
	// Ignored counts the files that git ignores, and Others the other refs, the new repositories and each index that alone has a change.
	Ignored int `json:"ignored"`
	Others  int `json:"others"`
}

// Unapplied counts the work that nd7 can find neither in the project's files nor on any of its branches. What tools can make again is none.
func (c *Comparison) Unapplied() (Work, error) {
	work := Work{Others: len(c.History())}
	branches, err := c.branches()
	if err != nil {
		return work, err
	}
	// onBranch has what the commits change that the project has on another branch.
	onBranch := map[*Repository][]map[string]difference{}
	for _, r := range c.Repositories {
		for i, tip := range []string{r.theirs.head, branches[r.Name]} {
			if tip == "" || tip == r.start {
				continue
			}
			// The commits of a merge that is under way are not kept yet.
			unkept, err := r.unkept([]string{tip}, r.start)
			if err != nil {
				return work, err
			}
			if i == 0 {
				work.Commits += len(unkept)
			}
			if len(unkept) == 0 {
				differences, _ := r.diff(r.mergeBase, tip, r.git) // Git may have pruned the commit, which then has nothing.
				onBranch[r] = append(onBranch[r], differences)
			}
		}
	}
	for _, f := range c.Files {
		r := c.repositoryOf(f.Name)
		has := func(differences map[string]difference) bool {
			d, differs := differences[r.inner(f.Name)]
			return differs && d.to == r.blobOf(f.Name, side{f.Theirs, r.theirs.index})
		}
		switch {
		case (!f.Pending() && f.doubt == "") || f.Left.Output || slices.ContainsFunc(onBranch[r], has):
		case strings.HasPrefix(f.Left.Why, whyIgnored):
			work.Ignored++
		default:
			work.Files++
		}
	}
	return work, nil
}

// Reserve keeps all others from the workspace until it is closed. It fails if a session or a command is using it.
func (w *Workspace) Reserve() error {
	err := w.take(unix.LOCK_EX)
	if errors.Is(err, errBusy) {
		return fmt.Errorf("the workspace %s is in use: end its sessions first, which `nd7 status` lists", w.Name)
	}
	return err
}

// Discard removes a workspace that has been reserved, with its checkpoints and its held changes.
func (w *Workspace) Discard() error {
	entries, _ := w.heldStore().List(func(e held.Entry) bool { return within(e.Path, w.Dir) }) // `nd7 status` reports one that is damaged.
	w.heldStore().RemoveBaselines(w.Dir)
	return errors.Join(w.heldStore().Drop(entries...), w.remove())
}
