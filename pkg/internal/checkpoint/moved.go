package checkpoint

import "cmp"

// identity is what a rename keeps. The inode alone is not enough, because that of a deleted file is used again.
type identity struct {
	kind  Kind
	inode uint64
	mtime int64
}

func (e *Entry) identity() identity {
	if e.evicted() { // Only APFS evicts, and it uses no inode twice. So such a file is known even after an edit.
		return identity{e.Kind, e.Inode, 0}
	}
	return identity{e.Kind, e.Inode, e.Mtime}
}

// noteUnheld records an entry that the target does not hold, and that is no longer in its place.
// If the session has renamed it, then to remove the new name would be to remove the only copy.
func (p *planner) noteUnheld(c Change) {
	if c.Old.skipped() && c.Old.Kind != Special && (c.New == nil || c.New.Inode != c.Old.Inode) {
		p.unheld[c.Old.identity()] = c.Path
	}
}

// movedFrom returns the earlier path of such an entry, or "".
func (p *planner) movedFrom(c Change) string {
	if c.New == nil {
		return ""
	}
	return cmp.Or(p.unheld[c.New.identity()], p.unheld[identity{c.New.Kind, c.New.Inode, 0}])
}
