package checkpoint

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// gitDir is the history of one git directory: a repository's common one, or a linked worktree's.
// A checkpoint at which it is broken is passed over, so damage to its files is no edit of its refs.
type gitDir struct {
	path string
	// root is its work tree, or "". paths are those in it that have changed.
	root  string
	paths []string
	// first and last are the first and the last point at which it is whole, or -1. refs and checkout are as they are at the last.
	first, last int
	refs        *git.RefStore
	checkout    checkout
	// whole is true if it is so now, and unheld if that is not known.
	whole, unheld bool
	// peeled has what each annotated tag leads to, which a reftable stores beside it.
	peeled map[string]string
	// ctimes has the time of the change to each file, by window.
	ctimes map[int]map[string]int64

	refEdits      map[string][]edit[string]
	checkoutEdits []edit[checkout]
	// logEdits say whether each entry of a reflog is there. They are all of the stash's, and for the others the losses and what an undo has done.
	logEdits map[logKey][]edit[bool]
	// lost has the entries that have gone, in the order in which they went.
	lost []lostEntry
}

// lostEntry is an entry of a reflog, with the one before it.
type lostEntry struct {
	git.LogEntry
	key, previous logKey
}

// checkout is what a worktree has checked out. Its index and its files go with that.
type checkout struct {
	// head is what HEAD holds, and commit what that leads to.
	head, commit string
	// operation names the files of an unfinished merge, rebase or the like, and rebasing is the branch that a rebase will move.
	operation, rebasing string
}

// branch returns the ref that the checkout uses, or "".
func (c checkout) branch() string { return cmp.Or(c.rebasing, git.SymbolicRef([]byte(c.head))) }

// logKey is an entry of a reflog, without the old value, which git rewrites when it drops the entry before.
type logKey struct {
	ref   string
	entry git.LogEntry
}

func keyOf(ref string, e git.LogEntry) logKey {
	e.Old = ""
	return logKey{ref, e}
}

// operations are the names, of files or of refs, that record an unfinished merge, rebase or the like.
var operations = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"}

// ofCheckout reports whether a file or a ref belongs to one worktree's checkout, as HEAD and MERGE_MSG do.
func ofCheckout(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top == strings.ToUpper(top) || slices.Contains(operations, top) || withinAny(name, []string{"refs/bisect", "refs/rewritten", "refs/worktree"})
}

// repository is the history of a common git directory, which comes first, and of its linked worktrees.
type repository struct {
	*planner
	dirs []*gitDir
}

func (r *repository) common() *gitDir { return r.dirs[0] }

func (r *repository) snapshot(d *gitDir, point int) snapshot {
	return snapshot{r.Store, r.points[point], d.path}
}

// follow reads the refs at each point at which they may have changed, and notes the edits.
func (r *repository) follow() {
	// last is the latest window in which any has changed. A checkpoint that lacks room shows that, but not how.
	var last *window
	for point := range r.points {
		if r.ctx.Err() != nil {
			return
		}
		stores, checkouts := make([]*git.RefStore, len(r.dirs)), make([]checkout, len(r.dirs))
		wholeAt, changed := make([]int, len(r.dirs)), false
		for i, d := range r.dirs {
			stores[i], checkouts[i] = d.refs, d.checkout
			if slices.ContainsFunc(slices.Collect(maps.Keys(d.ctimes[point-1])), affectsRefs) {
				last = r.windows[point-1]
			}
			if point == 0 || d.unheld || (last != nil && last.index == point-1 && d.ctimes[point-1] != nil) {
				r.read(d, point)
				changed = true
			}
			wholeAt[i] = d.last
			if d.whole {
				d.last = point
			}
		}
		for _, d := range r.dirs {
			if changed && d.whole {
				d.checkout = r.checkoutAt(d, point)
			}
		}
		for i, d := range r.dirs {
			if changed && stores[i] != nil && last != nil {
				r.noteEdits(last, r.windows[wholeAt[i]], d, stores[i], checkouts, i)
			}
		}
	}
}

func affectsRefs(name string) bool {
	return git.IsRefFile(name) || ofCheckout(name) || slices.Contains([]string{"objects", "config", "gitdir", git.CommonDirFile}, name)
}

func (r *repository) read(d *gitDir, point int) {
	s := r.snapshot(d, point)
	refs, err := git.ReadRefStore(s)
	d.whole, d.unheld = err == nil && s.isGitDir() && !s.isWiped(refs), mayBeSound(err)
	if !d.whole {
		return
	}
	d.refs = refs
	maps.Copy(d.peeled, refs.Peeled)
	if d.first < 0 {
		d.first = point
	}
}

// resolve returns the commit to which the content of a HEAD leads, or "".
func resolve(head string, target func(ref string) string) string {
	const maxDepth = 5
	for range maxDepth {
		if name := git.SymbolicRef([]byte(head)); name != "" {
			head = target(name)
		}
	}
	return head
}

func (r *repository) checkoutAt(d *gitDir, point int) checkout {
	s := r.snapshot(d, point)
	c := checkout{head: d.refs.Targets[head]}
	if common := r.common().refs; common != nil {
		c.commit = resolve(c.head, func(ref string) string { return common.Targets[ref] })
	}
	for _, name := range operations {
		if d.refs.Targets[name] != "" || s.has(name, File) || s.has(name, Directory) {
			c.operation += name + " "
		}
		if branch, err := s.Read(name + "/head-name"); err == nil {
			c.rebasing = strings.TrimSpace(string(branch))
		}
	}
	return c
}

// ctime returns the time of the last change in a window to the file that has a ref.
func (d *gitDir) ctime(w *window, ref string) int64 {
	times := d.ctimes[w.index]
	return cmp.Or(max(times[ref], times["reftable/tables.list"]), times["packed-refs"])
}

// noteEdits compares a git directory with what it was at the start of a window. before are the checkouts then.
// If the directory was broken for a while, what it lacks now was lost in the window broke, and the rest is new.
func (r *repository) noteEdits(w, broke *window, d *gitDir, old *git.RefStore, before []checkout, i int) {
	if was := before[i]; was != d.checkout {
		ctime := max(d.ctime(w, head), r.common().ctime(w, d.checkout.branch()))
		for name, t := range d.ctimes[w.index] {
			if withinAny(name, operations) {
				ctime = max(ctime, t)
			}
		}
		d.checkoutEdits = append(d.checkoutEdits, edit[checkout]{was, d.checkout, r.causeIn(w, d, ctime)})
	}
	if old == d.refs {
		return
	}
	// A branch belongs to the worktree that has it checked out, and any other ref to none.
	causeOf := func(ref string, ctime int64) cause {
		for j, other := range r.dirs {
			uses := before[j].branch() == ref
			if other.checkout.branch() == ref {
				uses = d.refs.Targets[ref] != "" // No worktree deletes its own branch.
			}
			if (other == d && ofCheckout(ref)) || (d == r.common() && other.whole && other.root != "" && uses) {
				return r.causeIn(w, other, ctime)
			}
		}
		return w.causeOf(d.path+"/"+ref, "", ctime, d.refs.Targets[ref] == "")
	}
	names := maps.Clone(old.Targets)
	maps.Copy(names, d.refs.Targets)
	for ref := range names {
		from, to := old.Targets[ref], d.refs.Targets[ref]
		if from != to && from != "" && broke.index < w.index && !ofCheckout(ref) {
			d.refEdits[ref], from = append(d.refEdits[ref], edit[string]{from, "", r.causeAt(d, broke.index)}), ""
		}
		if from != to {
			d.refEdits[ref] = append(d.refEdits[ref], edit[string]{from, to, causeOf(ref, d.ctime(w, ref))})
		}
	}
	d.noteLogs(old, func(ref string) cause {
		if broke.index < w.index {
			return r.causeAt(d, broke.index)
		}
		return causeOf(ref, cmp.Or(d.ctimes[w.index]["logs/"+ref], d.ctime(w, ref)))
	})
}

// causeIn is the cause of a change to what one worktree has checked out or staged.
func (r *repository) causeIn(w *window, d *gitDir, ctime int64) cause {
	return w.causeOf(d.path, cmp.Or(w.worktreeOf(d.root), d.outsideRoot(w.to)), ctime, false)
}

// outsideRoot returns the work tree if the checkpoints do not cover it, or "".
func (d *gitDir) outsideRoot(c *Checkpoint) string {
	if c.covers(d.root) {
		return ""
	}
	return d.root
}

func (d *gitDir) noteLogs(old *git.RefStore, causeOf func(ref string) cause) {
	const maxLost = 100_000
	before, err1 := old.Logs()
	after, err2 := d.refs.Logs()
	if err1 != nil || err2 != nil { // Nothing is known to be lost.
		return
	}
	before[stashRef] = slices.Clip(before[stashRef]) // The stash is looked at even if it is new.
	for ref, log := range before {
		same := 0
		for same < min(len(log), len(after[ref])) && keyOf(ref, log[same]) == keyOf(ref, after[ref][same]) {
			same++
		}
		if same == len(log) && (ref != stashRef || same == len(after[ref])) {
			continue
		}
		by, is := causeOf(ref), keysOf(ref, after[ref][same:])
		for i := same; i < len(log) && len(d.lost) < maxLost; i++ {
			lost := lostEntry{log[i], keyOf(ref, log[i]), logKey{ref: ref}}
			if i > 0 {
				lost.previous = keyOf(ref, log[i-1])
			}
			if !is[lost.key] {
				d.lost, d.logEdits[lost.key] = append(d.lost, lost), append(d.logEdits[lost.key], edit[bool]{true, false, by})
			}
			delete(is, lost.key)
		}
		for key := range is {
			if ref == stashRef && len(d.logEdits) < 2*maxLost {
				d.logEdits[key] = append(d.logEdits[key], edit[bool]{false, true, by})
			}
		}
	}
}

func keysOf(ref string, log []git.LogEntry) map[logKey]bool {
	keys := make(map[logKey]bool, len(log))
	for _, e := range log {
		keys[keyOf(ref, e)] = true
	}
	return keys
}
