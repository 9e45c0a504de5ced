package checkpoint

import "slices"

// edit is a change to one value: a file, a database, a ref, or an entry of the index or of a reflog.
type edit[V any] struct {
	before, after V
	cause
}

// reversal takes some of the edits of one value back.
type reversal[V any] struct {
	same func(a, b V) bool
	// takes reports whether an edit is to be taken back.
	takes func(cause) bool
	// merge, unless it is nil, returns now without the change from before to after, or false if those overlap.
	merge func(before, after, now V) (V, bool)
}

// verdict is the outcome of a reversal.
type verdict[V any] struct {
	want V
	// stays is "" if no edit stays, or else the owner of one. One that may be the session's counts first, and then the last.
	stays Owner
	// conflict is true if an edit was to be taken back, and could not be. wanted is the value before that edit.
	conflict bool
	wanted   V
	// sources are the earlier values on which want draws.
	sources []V
	// ofUndo is true if the earliest edit that is taken back is an undo's.
	ofUndo bool
}

func equal[V comparable](a, b V) bool { return a == b }

// reverse goes back through the edits, the latest first, and stops at the first that it cannot take back.
func (r reversal[V]) reverse(edits []edit[V], now V) verdict[V] {
	v := verdict[V]{want: now}
	edits = r.inEffect(edits)
	for end := len(edits); end > 0; {
		start := end
		for start > 0 && r.takes(edits[start-1].cause) {
			// An undo that went no further back than this one has dealt with all that came before it.
			if e := edits[start-1]; e.owner == ByUndo && e.undoTarget >= 0 && v.stays != "" {
				return v
			}
			start--
		}
		if start == end {
			if v.stays == "" || edits[end-1].owner.MayBeSessions() {
				v.stays = edits[end-1].owner
			}
			end--
			continue
		}
		before, after := edits[start].before, edits[end-1].after
		switch {
		case r.same(before, after), r.same(v.want, before):
		case r.same(v.want, after):
			v.want = before
		default:
			merged, ok := v.want, false
			if r.merge != nil {
				merged, ok = r.merge(before, after, v.want)
			}
			if !ok {
				v.conflict, v.wanted = true, before
				return v
			}
			v.want = merged
		}
		v.sources, v.ofUndo = append(v.sources, before), edits[start].owner == ByUndo
		end = start
	}
	return v
}

// inEffect drops the edits that an undo has already taken back. One that restores an earlier value restores that value's history too.
func (r reversal[V]) inEffect(edits []edit[V]) []edit[V] {
	if !slices.ContainsFunc(edits, func(e edit[V]) bool { return e.owner == ByUndo }) {
		return edits
	}
	// histories[i] leads to the value before edit i.
	histories := [][]edit[V]{nil}
	for i, e := range edits {
		next := append(histories[i], e) //nolint:gocritic // Only the latest history is ever extended in place.
		for j := i - 1; j >= 0 && e.owner == ByUndo; j-- {
			// No undo stops at a value that the session made after its target. A merge has given the same by chance.
			byChance := j > 0 && edits[j-1].owner == BySession && edits[j-1].window >= e.undoTarget
			if r.same(edits[j].before, e.after) && !byChance {
				next = slices.Clip(histories[j])
				break
			}
		}
		histories = append(histories, next)
	}
	return histories[len(edits)]
}

// since returns the edits from a window on.
func since[V any](edits []edit[V], window int) []edit[V] {
	i, _ := slices.BinarySearchFunc(edits, window, func(e edit[V], window int) int { return e.window - window })
	return edits[i:]
}
