package checkpoint

import (
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// A unit is a file with its journals, or a directory whose files are sound only together. It is read until two
// readings agree, because it then was so at the moment between them. Each reading is the cache of the next, so
// a file is read twice only if it has changed, or was written so lately that its times would not show a change.

// settle repeats a reading, and reports whether the last two have agreed.
func (s *scanner) settle(last tree, p place, read func(cache tree, p place) tree) (tree, bool) {
	const fewest, most, patience = 3, 10, time.Second / 2
	p.again = true
	p.cached = s.begun.UnixNano()
	for try, first := 0, time.Now(); try < fewest || (try < most && time.Since(first) < patience); try++ {
		begun := time.Now()
		next := read(last, p)
		if s.stopped() || slices.Equal(last.essential(), next.essential()) {
			return next, true
		}
		last, p.cached = next, begun.UnixNano()
	}
	return last, false
}

// isUnit reports whether a directory is one. The project itself is not, so that no file can keep all of it out of a checkpoint.
func (p *place) isUnit(entries tree) bool {
	if p.gitDir != "" {
		return git.IsUnit(p.path, func(name string) bool { return entries.find(name) != nil })
	}
	return (p.depth > 0 || p.grant) && entries.isDatabase()
}

// readWhole reads a directory that is a unit. A database that lacks a file is left out, for that file's reason.
func (s *scanner) readWhole(d safefile.Dir, entries, cache tree, p place) (tree, Reason) {
	outer, skips := p.skips, &skipList{}
	p.whole, p.skips = true, skips
	entries = s.read(d, entries, cache, p)
	settled := s.room.measuring() || slices.Equal(entries, cache)
	if !settled {
		entries, settled = s.settle(entries, p, func(last tree, p place) tree {
			skips = &skipList{}
			p.skips = skips
			now, _ := s.list(d, nil, false, p) // A directory that can no longer be listed has gone.
			return s.read(d, now, last, p)
		})
	}
	switch {
	case !settled:
		return nil, Torn
	case p.gitDir == "" && skips.reason != Held:
		return nil, skips.reason
	}
	outer.addAll(skips)
	return entries, Held
}

// settleFiles settles each file of a directory that is not as in the cache.
func (s *scanner) settleFiles(d safefile.Dir, entries, cache tree, p place) tree {
	units := map[string]tree{}
	for i := range entries {
		e := &entries[i]
		if old := cache.find(e.Name); e.Kind == File && (old == nil || *old != *e) {
			units[databaseOf(e.Name)] = nil
		}
	}
	for i := range cache {
		if name := cache[i].Name; databaseOf(name) != name && entries.find(name) == nil {
			units[databaseOf(name)] = nil
		}
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		unit, changed := units[databaseOf(e.Name)]
		if changed && e.Kind == File {
			units[databaseOf(e.Name)] = append(unit, e)
		}
		return changed && e.Kind == File
	})
	others := entries
	for name, unit := range units {
		for _, e := range s.settleFile(d, name, unit, p) {
			if others.find(e.Name) == nil { // Otherwise it has just replaced something else.
				entries = append(entries, e)
			}
		}
	}
	return entries.sorted()
}

// settleFile settles a file and its journals, which have been read once. All of them are held, or none.
func (s *scanner) settleFile(d safefile.Dir, name string, unit tree, p place) tree {
	// A journal can have come since the directory was listed.
	alone := len(unit) == 1 && unit[0].Name == name
	journals := !alone || unit[0].Size%pageSize == 0
	if alone && unit[0].skipped() {
		return unit
	}
	unit, settled := s.settle(unit, p, func(last tree, p place) tree {
		return s.readUnit(d, name, journals, last, p)
	})
	reason := Torn
	if settled {
		i := slices.IndexFunc(unit, func(e Entry) bool { return e.lacksRoom() })
		if i < 0 {
			return unit
		}
		reason = unit[i].Skipped
	}
	for i := range unit {
		if e := &unit[i]; !e.skipped() {
			e.Skipped, e.ID = reason, objects.ID{}
		}
	}
	return unit
}

// readUnit reads a file, and maybe its journals. If it has none and has only grown since the last reading, as a log does, that reading stands.
func (s *scanner) readUnit(d safefile.Dir, name string, journals bool, last tree, p place) tree {
	names := []string{name}
	if journals {
		for _, suffix := range journalSuffixes {
			names = append(names, name+suffix)
		}
	}
	now, err := s.statAll(d, names, p)
	if err != nil {
		return last
	}
	now = slices.DeleteFunc(now, func(e Entry) bool { return e.Kind != File })
	if len(now) == 1 && len(last) == 1 && now[0].holds(File) && last[0].holds(File) &&
		now[0].Inode == last[0].Inode && now[0].Size > last[0].Size && last[0].Size > 0 && s.isLog(d, &last[0]) {
		return last
	}
	return s.readOnce(d, now, last, p)
}

// sqliteHeader begins each of SQLite's databases.
const sqliteHeader = "SQLite format 3\x00"

// isLog reports whether a file begins with the content that an entry has for it, and was whole at that size.
// A database was not: if a transaction ends between the stat and the read, the entry has its changes and lacks its new pages.
func (s *scanner) isLog(d safefile.Dir, e *Entry) bool {
	f, err := s.open(d, e)
	if err != nil {
		return false
	}
	defer f.Close()
	var header [len(sqliteHeader)]byte
	_, _ = f.ReadAt(header[:], 0) // A shorter file is no database.
	return string(header[:]) != sqliteHeader && s.begins(d, e)
}

// essential returns a unit without what says nothing of its content. To read a file, the scan itself may have changed its ctime.
func (t tree) essential() (rest tree) {
	for _, e := range t {
		if databaseOf(e.Name) == e.Name || (e.Size > 0 && !strings.HasSuffix(e.Name, sharedMemorySuffix)) {
			e.Ctime = 0
			rest = append(rest, e)
		}
	}
	return rest
}
