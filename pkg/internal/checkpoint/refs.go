package checkpoint

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

var errLacksObjects = errors.New("objects have gone that no checkpoint holds")

// planRefs decides for the refs and the indexes of a repository, of which some git directories can be changed.
// It returns for each of those the first window whose changes to its checkout are taken back.
func (r *repository) planRefs(usable []*gitDir, going map[*gitDir]bool) (cuts map[*gitDir]int) {
	common := r.common()
	shared := r.reverseSharedRefs()
	cuts = r.reverseCheckouts(usable, going, shared)
	for _, d := range usable {
		targets := map[string]string{}
		if d == common {
			maps.Copy(targets, shared)
		}
		for ref, edits := range d.refEdits {
			if now := d.refs.Targets[ref]; ofCheckout(ref) && r.selected(d, head) {
				if want := reversalOf(r.planner, equal[string]).reverse(since(edits, cuts[d]), now).want; want != now {
					targets[ref] = want
				}
			}
		}
		if err := r.writeRefs(d, targets, shared); err != nil {
			r.leaveGit(GitChange{GitDir: d.path, Why: "its refs stay, because " + err.Error()}, true)
			for _, other := range usable {
				if d == common || other == d {
					cuts[other] = len(r.windows)
				}
			}
		}
		r.planIndex(d, cuts[d])
	}
	return cuts
}

// reverseSharedRefs returns the new value of each branch, tag or the like that is to change. It deletes one only if an undo has made it.
func (r *repository) reverseSharedRefs() map[string]string {
	d := r.common()
	targets := map[string]string{}
	for _, ref := range slices.Sorted(maps.Keys(d.refEdits)) {
		now := d.refs.Targets[ref]
		tracking := strings.HasPrefix(ref, "refs/remotes/") || strings.HasPrefix(ref, "refs/prefetch/")
		owns := slices.ContainsFunc(r.dirs, func(other *gitDir) bool { return other.checkout.branch() == ref && r.selected(other, head) })
		if ofCheckout(ref) || ref == stashRef || (!r.selected(d, ref) && !owns) {
			continue
		}
		v := reversalOf(r.planner, equal[string]).reverse(d.refEdits[ref], now)
		c := GitChange{GitDir: d.path, Name: ref, From: now, To: v.want}
		switch {
		case v.conflict && v.wanted != "":
			r.leaveGit(GitChange{GitDir: d.path, Name: ref, From: now, To: v.wanted, Owner: v.stays, Why: whyAgain}, !tracking)
		case v.conflict && v.want != "":
			r.leaveGit(GitChange{GitDir: d.path, Name: ref, From: v.want}, !tracking)
		case v.stays == Uncertain && v.want == now:
			r.leaveGit(GitChange{GitDir: d.path, Name: ref, From: now, To: d.refEdits[ref][0].before, Owner: v.stays}, !tracking)
		}
		switch {
		case v.want == now:
		case v.ofUndo:
			targets[ref] = v.want
		case tracking && now != "": // It says what the remote has.
		case v.want == "":
			r.leaveGit(c, true)
		case d.refs.InTheWay(ref) != "":
			c.Why = d.refs.InTheWay(ref) + " is in its way"
			r.leaveGit(c, true)
		default:
			targets[ref] = v.want
		}
	}
	return targets
}

// reverseCheckouts decides which checkout each worktree goes back to, and drops the changes of shared refs that would not fit with that.
// A worktree's HEAD, branch, index and unfinished merge move together or not at all.
func (r *repository) reverseCheckouts(usable []*gitDir, going map[*gitDir]bool, shared map[string]string) (cuts map[*gitDir]int) {
	common := r.common()
	target := func(ref string) string {
		if want, ok := shared[ref]; ok {
			return want
		}
		return common.refs.Targets[ref]
	}
	wants, cuts := map[*gitDir]checkout{}, map[*gitDir]int{}
	for _, d := range r.dirs {
		if !slices.Contains(usable, d) && (!d.whole || going[d]) {
			continue
		}
		wants[d], cuts[d] = d.checkout, len(r.windows)
		if !slices.Contains(usable, d) || r.isOutOfReach(d) {
			continue
		}
		if r.selected(d, head) {
			v := reversalOf(r.planner, equal[checkout]).reverse(d.checkoutEdits, d.checkout)
			wants[d] = v.want
			r.leaveGit(GitChange{GitDir: d.path, Name: head, To: v.wanted.head, Owner: v.stays, Why: whyAgain}, v.conflict && v.wanted.head != v.want.head)
		}
		cuts[d] = d.firstAt(wants[d])
	}
	// To leave one worktree as it is can rule out what another was to get.
	for settled := false; !settled; {
		settled = true
		for _, d := range r.dirs {
			want, takesPart := wants[d]
			branch := want.branch()
			_, moves := shared[branch]
			taken := slices.ContainsFunc(r.dirs, func(other *gitDir) bool {
				return other != d && other.root != "" && branch != "" && wants[other].branch() == branch
			})
			switch {
			case !takesPart:
			case want != d.checkout && (resolve(want.head, target) != want.commit || (taken && branch != d.checkout.branch())):
				r.leaveGit(GitChange{GitDir: d.path, Name: head, From: d.checkout.head, To: want.head, Why: "what it had checked out cannot be restored, so its index stays too"}, want.commit != "")
				wants[d], cuts[d], settled = d.checkout, d.firstAt(d.checkout), false
			case want == d.checkout && moves && d.root != "" && want.commit != "" && (want.rebasing != "" || target(branch) != want.commit):
				r.leaveGit(GitChange{GitDir: common.path, Name: branch, From: common.refs.Targets[branch], To: shared[branch], Why: "a worktree that stays as it is has it checked out"}, true)
				delete(shared, branch)
				settled = false
			}
		}
	}
	return cuts
}

// isOutOfReach reports whether an undo cannot change the files of a worktree, and must therefore leave its checkout.
func (r *repository) isOutOfReach(d *gitDir) bool {
	return d.root != "" && (d.outsideRoot(r.Now) != "" || r.isBusy(d.root))
}

// firstAt returns the first point at which a worktree had a checkout.
func (d *gitDir) firstAt(c checkout) int {
	for i, e := range d.checkoutEdits {
		if i == 0 && e.before == c {
			break
		}
		if e.after == c {
			return e.window + 1
		}
	}
	return d.first
}

// writeRefs adds the steps that give some refs new values, and that bring back the lost entries of the reflogs and the stash.
func (r *repository) writeRefs(d *gitDir, targets, shared map[string]string) error {
	logs, err := d.refs.Logs()
	if err != nil {
		logs = nil // The refs matter more.
	}
	newLogs, changes := r.reverseLogs(d, logs)
	// The stash's ref is the last entry of its log, and may have been lost alone.
	if edits, log := d.refEdits[stashRef], logs[stashRef]; len(log) > 0 && r.selected(d, stashRef) && d.refs.Targets[stashRef] != log[len(log)-1].New &&
		slices.ContainsFunc(edits, func(e edit[string]) bool { return r.takes(e.cause) }) && newLogs[stashRef] == nil {
		newLogs[stashRef] = log
		for _, e := range log {
			changes = append(changes, GitChange{GitDir: d.path, Name: stashRef, To: e.New})
		}
	}
	if stash, changed := newLogs[stashRef]; changed {
		targets[stashRef] = ""
		for i := range stash {
			stash[i].Old = cmp.Or(targets[stashRef], strings.Repeat("0", len(stash[i].New)))
			targets[stashRef] = stash[i].New
		}
	}
	names := slices.Concat(slices.Collect(maps.Keys(targets)), slices.Collect(maps.Keys(newLogs)), []string{head})
	var updates []git.RefUpdate
	for _, ref := range slices.Compact(slices.Sorted(slices.Values(names))) {
		now := d.refs.Targets[ref]
		u := git.RefUpdate{Name: ref, Target: now, Log: newLogs[ref]}
		if want, changed := targets[ref]; changed {
			u.Target = want
		}
		u.Peeled = d.peeled[u.Target]
		if u.Target != now && ref != stashRef && (ref == head || !ofCheckout(ref)) {
			changes = append(changes, GitChange{GitDir: d.path, Name: ref, From: now, To: u.Target})
		}
		// The reflog keeps the commits that the undo takes off a branch.
		from := resolve(now, func(name string) string { return r.common().refs.Targets[name] })
		to := resolve(u.Target, func(name string) string { return cmp.Or(shared[name], r.common().refs.Targets[name]) })
		if from != to && from != "" && to != "" && ref != stashRef && len(logs[ref]) > 0 {
			if u.Log == nil {
				u.Log = logs[ref]
			}
			u.Log = append(slices.Clip(u.Log), git.LogEntry{Old: from, New: to, Who: "nd7 <>", Time: r.Now.Time.Unix(), Message: "nd7 undo"})
		}
		if u.Target != now || (u.Log != nil && u.Target != "") {
			updates = append(updates, u)
		}
	}
	if len(updates) == 0 {
		return nil
	}
	if r.lacksObjects() {
		return errLacksObjects
	}
	files, err := d.refs.Update(updates)
	if err != nil {
		return err
	}
	r.git = append(r.git, changes...)
	r.write(d, files...)
	return nil
}

// reverseLogs returns each reflog that is to change, and the changes to the stash. An entry goes only if an undo has put it back.
func (r *repository) reverseLogs(d *gitDir, logs map[string][]git.LogEntry) (newLogs map[string][]git.LogEntry, changes []GitChange) {
	present := map[string]map[logKey]bool{}
	wanted := map[logKey]bool{}
	newLogs = map[string][]git.LogEntry{}
	for key, edits := range d.logEdits {
		if present[key.ref] == nil {
			present[key.ref] = keysOf(key.ref, logs[key.ref])
		}
		now := present[key.ref][key]
		v := reversalOf(r.planner, equal[bool]).reverse(edits, now)
		c := GitChange{GitDir: d.path, Name: stashRef, From: key.entry.New}
		if !now {
			c.From, c.To = "", c.From
		}
		switch {
		case logs == nil || !r.selected(d, key.ref) || (v.want == now && (now || v.stays != Uncertain)):
			continue
		case v.want == now:
			c.Stays, c.Owner = true, Uncertain
		case now && !v.ofUndo:
			c.Stays = true
		default:
			wanted[key], newLogs[key.ref] = v.want, logs[key.ref]
		}
		if key.ref == stashRef {
			changes = append(changes, c)
		}
	}
	following := map[logKey][]lostEntry{}
	for _, lost := range d.lost {
		following[lost.previous] = append(following[lost.previous], lost)
	}
	for ref, log := range newLogs {
		newLogs[ref] = []git.LogEntry{}
		// Each lost entry goes back behind the one that it followed.
		var addLost func(key logKey)
		addLost = func(key logKey) {
			entries := following[key]
			delete(following, key)
			for _, lost := range entries {
				if wanted[lost.key] {
					newLogs[ref] = append(newLogs[ref], lost.LogEntry)
					delete(wanted, lost.key)
				}
				if !present[ref][lost.key] {
					addLost(lost.key)
				}
			}
		}
		addLost(logKey{ref: ref})
		for _, e := range log {
			if want, decided := wanted[keyOf(ref, e)]; want || !decided {
				newLogs[ref] = append(newLogs[ref], e)
			}
			addLost(keyOf(ref, e))
		}
	}
	slices.SortFunc(changes, func(a, b GitChange) int { return strings.Compare(a.From+a.To, b.From+b.To) })
	for _, c := range changes {
		if c.Stays {
			r.git = append(r.git, c)
		}
	}
	return newLogs, slices.DeleteFunc(changes, func(c GitChange) bool { return c.Stays })
}

// write adds the steps that give files of a git directory new content, in order.
func (r *repository) write(d *gitDir, files ...git.FileUpdate) {
	for _, f := range files {
		r.orders++
		s := &Step{Change: Change{GitDir: d.path}, unit: r.common().path, order: r.orders}
		like := r.at(r.points[d.last], d.path+"/"+f.Name)
		if !like.holds(File) {
			like = r.at(r.points[d.last], d.path+"/"+head)
		}
		if f.Data != nil {
			s.Old = r.AddContent(*like, f.Data)
		}
		r.want[d.path+"/"+f.Name] = s
	}
}
