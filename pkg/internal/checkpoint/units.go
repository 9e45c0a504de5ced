package checkpoint

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const whyInUse = "it is a database that a program has open; stop that, and undo again"

// planDatabases decides for each database that is more than one file. It returns their paths.
func (p *planner) planDatabases() map[string]bool {
	units := map[string][]string{}
	for _, path := range p.paths {
		switch h := p.files[path]; {
		case h.gitDir != "":
		case h.database != "":
			units[h.database] = append(units[h.database], path)
		case slices.ContainsFunc(h.edits, func(e edit[*Entry]) bool { return e.before.is(Directory) || e.after.is(Directory) }):
		case databaseOf(path) != path || slices.ContainsFunc(h.edits, func(e edit[*Entry]) bool { return e.before.mayBeDatabase() || e.after.mayBeDatabase() }):
			if members := p.withJournals(databaseOf(path)); len(members) > 1 && members[0] == databaseOf(path) {
				units[members[0]] = members
			}
		}
	}
	planned := map[string]bool{}
	for _, unit := range slices.Sorted(maps.Keys(units)) {
		for _, path := range units[unit] {
			planned[path] = true
		}
		if p.selects(units[unit]...) && !p.isFrozen(unit) {
			p.planDatabase(unit, units[unit])
		}
	}
	return planned
}

// withJournals returns those of a file and its journals that have existed at some time.
func (p *planner) withJournals(database string) (members []string) {
	for _, suffix := range append([]string{""}, journalSuffixes...) {
		if path := database + suffix; p.files[path] != nil || p.at(p.Now, path).is(File) {
			members = append(members, path)
		}
	}
	return members
}

// significant returns nil for a file that adds nothing to its database, as a reader leaves them.
func significant(path string, e *Entry) *Entry {
	if e.is(File) && databaseOf(path) != path && (e.Size == 0 || strings.HasSuffix(path, sharedMemorySuffix)) {
		return nil
	}
	return e
}

// planDatabase makes all the files of a database as one checkpoint has them, or leaves them all.
func (p *planner) planDatabase(unit string, members []string) {
	r := reversalOf(p, func(a, b *Checkpoint) bool {
		return !slices.ContainsFunc(members, func(path string) bool {
			return !same(significant(path, p.at(a, path)), significant(path, p.at(b, path)))
		})
	})
	edits := p.databaseEdits(members)
	v := r.reverse(edits, p.Now)
	whole := Change{Path: unit, Old: p.at(p.Target, unit), New: p.at(p.Now, unit), database: unit}
	whole.Old = cmp.Or(whole.Old, whole.New, &Entry{Kind: File}) // Only its kind is shown.
	unchanged := r.same(v.want, p.Now)
	switch {
	case slices.ContainsFunc(edits, byRunning) || p.isBusy(whole.dir()):
		p.leave(whole, ByRunning, "")
		return
	case v.conflict:
		p.leave(whole, v.stays, whyAgain)
	case unchanged:
		p.leave(whole, v.stays, "")
	}
	if unchanged {
		return
	}
	if why := p.databaseObstacle(unit, members, v.want); why != "" {
		p.leave(whole, "", why)
		return
	}
	for _, path := range members {
		want := p.at(v.want, path)
		if want.skipped() && want.Kind != Special { // It is not significant.
			want = nil
		}
		if !want.skipped() {
			p.set(path, want, unit)
		}
	}
}

// databaseEdits returns one edit for each window in which a database has changed. It is taken back only if all its parts would be.
func (p *planner) databaseEdits(members []string) (edits []edit[*Checkpoint]) {
	causes := map[int]cause{}
	for _, path := range members {
		if p.files[path] == nil {
			continue
		}
		for _, e := range p.files[path].edits {
			if earlier, known := causes[e.window]; !same(significant(path, e.before), significant(path, e.after)) && (!known || p.takes(earlier)) {
				causes[e.window] = e.cause
			}
		}
	}
	for _, i := range slices.Sorted(maps.Keys(causes)) {
		edits = append(edits, edit[*Checkpoint]{p.points[i], p.points[i+1], causes[i]})
	}
	return edits
}

func (p *planner) databaseObstacle(unit string, members []string, want *Checkpoint) string {
	entries, _ := p.readTree(p.at(p.Now, unit)) // The comparison has read it already.
	for _, e := range entries {
		if e.Name == "postmaster.pid" || (e.holds(File) && isLocked(unit+"/"+e.Name)) {
			return whyInUse
		}
	}
	for _, path := range members {
		c := Change{Path: path, Old: significant(path, p.at(want, path)), New: significant(path, p.at(p.Now, path))}
		if c.New.skipped() && c.New.Kind != Special {
			c.Old = nil // No file of a database is moved aside.
		}
		if why := p.obstacle(c); why != "" && !c.Old.is(Special) {
			return why
		}
	}
	return ""
}

// isLocked reports whether another process has a lock on a file, as SQLite has on a database that it is using.
func isLocked(path string) bool {
	d, err := safefile.OpenRealDir(filepath.Dir(path))
	if err != nil {
		return false
	}
	defer d.Close()
	f, err := d.Open(filepath.Base(path), unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		return true
	}
	return errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
