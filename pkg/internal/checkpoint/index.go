package checkpoint

import (
	"errors"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// planIndex takes back what the session has staged and unstaged in a worktree, entry by entry.
// What it did before the window cut was done on another commit, and stays.
func (r *repository) planIndex(d *gitDir, cut int) {
	file := r.files[d.path+"/"+indexName]
	if file == nil || !r.selected(d, indexName) || r.isOutOfReach(d) {
		return
	}
	index, err := git.ReadIndex(r.snapshot(d, d.first))
	entries := map[string][]edit[git.IndexEntry]{}
	var last cause
	for _, e := range file.edits {
		if e.window < d.first || e.window >= d.last {
			continue
		}
		last = r.causeIn(r.windows[e.window], d, e.ctime)
		var next *git.Index
		next, err = git.ReadIndex(r.snapshot(d, e.window+1))
		if path := d.path + "/" + indexName; errors.Is(err, errUnheld) && same(e.after, r.at(r.Now, path)) {
			next, err = git.ReadIndex(r.snapshot(d, len(r.windows)))
		}
		if err != nil {
			continue
		}
		if index != nil {
			index.Diff(next, func(name string, before, after git.IndexEntry) {
				staged := slices.ContainsFunc(entries[name], func(e edit[git.IndexEntry]) bool { return r.takes(e.cause) && !d.switchedIn(e.window) })
				if e.window < cut && d.switchedIn(e.window) && !staged {
					r.blameSwitch(d.root+"/"+name, e.window, before[0].ID)
				}
				entries[name] = append(entries[name], edit[git.IndexEntry]{before, after, last})
			})
		}
		index = next
	}
	// An index that the session has broken is written again from the last that was whole.
	broken := err != nil
	if index == nil || mayBeSound(err) || (broken && !r.takes(last)) {
		r.leaveGit(GitChange{GitDir: d.path, Name: indexName, Why: "nd7 cannot read it"}, true)
		return
	}
	r.keepUnderOperation(d, index, cut)
	changes := map[string]git.IndexEntry{}
	left := GitChange{GitDir: d.path, Name: indexName, Why: "it goes with what was staged, committed or checked out later"}
	for name, edits := range entries {
		reversal, now := reversalOf(r.planner, equal[git.IndexEntry]), index.Entry(name)
		all := reversal.reverse(edits, now)
		v := reversal.reverse(since(edits, cut), now)
		if v.want != now {
			changes[name] = v.want
		} else if v.stays != "" && !v.conflict {
			r.staged[d.root+"/"+name] = stagedBlob{d, now[0].ID}
		}
		switch {
		case all.stays == Uncertain && v.want == now:
			left.Count, left.Owner, left.Why = left.Count+1, Uncertain, ""
		case all.conflict || all.want != v.want:
			left.Count++
		}
	}
	r.leaveGit(left, left.Count > 0)
	if len(changes) == 0 && !broken {
		return
	}
	data, err := index.With(changes)
	if r.lacksObjects() {
		err = errLacksObjects
	}
	if err != nil {
		r.leaveGit(GitChange{GitDir: d.path, Name: indexName, Count: len(changes), Why: err.Error()}, true)
		return
	}
	r.git = append(r.git, GitChange{GitDir: d.path, Name: indexName, Count: len(changes)})
	r.write(d, git.FileUpdate{Name: indexName, Data: data})
}

// switchedIn reports whether a worktree went to another branch, and another commit, in a window.
func (d *gitDir) switchedIn(window int) bool {
	edits := since(d.checkoutEdits, window)
	return len(edits) > 0 && edits[0].window == window && edits[0].before.head != edits[0].after.head && edits[0].before.commit != edits[0].after.commit
}

// blameSwitch keeps a file as a switch that stays has made it, if it had only the committed blob before.
// The worktree would otherwise have the files of one branch on another.
func (p *planner) blameSwitch(path string, window int, blob string) {
	if p.files[path] == nil {
		return
	}
	edits := since(p.files[path].edits, window)
	if len(edits) == 0 || edits[0].window != window || edits[0].owner != BySession {
		return
	}
	if had := edits[0].before; !had.holds(File) || p.isBlob(had, blob) {
		edits[0].owner = WithCheckout
	}
}

// keepUnderOperation keeps what the session did to tracked files before a merge or a rebase that is under way, and stays. Git could not go on otherwise.
func (r *repository) keepUnderOperation(d *gitDir, index *git.Index, cut int) {
	began := since(d.checkoutEdits, cut-1)
	if len(began) == 0 || began[0].window != cut-1 || began[0].after.operation == "" {
		return
	}
	for _, path := range r.under(d.root) {
		if index.Entry(strings.TrimPrefix(path, d.root+"/")) == (git.IndexEntry{}) {
			continue
		}
		for i, e := range r.files[path].edits {
			if e.window < cut && e.owner == BySession {
				r.files[path].edits[i].owner = WithCheckout
			}
		}
	}
}

// stagedBlob is an entry of the index of a worktree.
type stagedBlob struct {
	*gitDir
	id string
}

// nameStaged tells of the files whose change is taken back, and stays staged because someone else has staged it.
func (p *planner) nameStaged(steps []Step) {
	for _, s := range steps {
		staged, has := p.staged[s.Path]
		if has && ((s.New == nil && staged.id == "") || (s.New.holds(File) && p.isBlob(s.New, staged.id))) {
			const why = "it has the session's change, and your next commit would too; `git restore --staged` unstages it"
			i := slices.IndexFunc(p.git, func(c GitChange) bool { return c.GitDir == staged.path && c.Why == why })
			if i < 0 {
				i, p.git = len(p.git), append(p.git, GitChange{GitDir: staged.path, Root: staged.root, Name: indexName, Stays: true, Why: why})
			}
			p.git[i].Count++
		}
	}
}
