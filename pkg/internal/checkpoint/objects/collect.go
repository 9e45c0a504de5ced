package objects

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Collection removes the objects that have not been marked. No other process may have the store open.
type Collection struct {
	store *Store
	live  map[*pack][]bool
	// kept holds the names of the other files that stay.
	kept map[string]bool
	// failure is why some objects that are needed may not have been marked.
	failure error
}

// Collect begins a collection in which nothing is marked.
func (s *Store) Collect() *Collection {
	c := &Collection{store: s, live: map[*pack][]bool{}, kept: map[string]bool{}}
	for _, p := range s.packs {
		c.live[p] = make([]bool, p.index.count())
	}
	return c
}

// Mark keeps an object. Of several copies it keeps one that is sound.
func (c *Collection) Mark(id ID) {
	s := c.store
	p, i := s.find(id)
	if p != nil && !c.live[p][i] && s.copies(id) > 1 {
		_, _ = s.Get(id) // This finds the damaged ones.
		p, i = s.find(id)
	}
	if p == nil {
		c.kept[missingName] = true
		return
	}
	c.live[p][i] = true
}

func (s *Store) copies(id ID) (count int) {
	for _, p := range s.packs {
		if _, ok := p.index.find(id); ok {
			count++
		}
	}
	return count
}

// MarkFile keeps all of a file's bytes.
func (c *Collection) MarkFile(content Content) {
	if content.chunked() {
		clone := c.store.clonePath(content.ID)
		if _, err := os.Lstat(clone); !errors.Is(err, fs.ErrNotExist) {
			c.kept[filepath.Base(clone)] = true
			return
		}
		ids, err := c.store.chunkList(content.ID)
		if !errors.Is(err, ErrDamaged) {
			c.failure = errors.Join(c.failure, err)
		}
		for _, id := range ids {
			c.Mark(id)
		}
	}
	c.Mark(content.ID)
}

// Sweep removes the rest. A pack is removed only once its live objects are on the disk in another.
func (c *Collection) Sweep() error {
	s := c.store
	if c.failure != nil {
		return c.failure
	}
	// The packs with nothing live go first, to make room.
	old := slices.Clone(s.packs)
	slices.SortStableFunc(old, func(a, b *pack) int { return c.anyLive(a) - c.anyLive(b) })
	if err := c.removeStray(); err != nil {
		return err
	}
	var copied []*pack
	for _, p := range old {
		if !slices.Contains(c.live[p], false) {
			continue
		}
		if err := s.copyFrom(p, func(i int) bool { return c.live[p][i] }); err != nil {
			return err
		}
		copied = append(copied, p)
		if s.writer == nil || s.writer.size >= maxPackSize/4 {
			if err := s.remove(copied); err != nil {
				return err
			}
			copied = nil
		}
	}
	return s.remove(copied)
}

func (c *Collection) anyLive(p *pack) int {
	if slices.Contains(c.live[p], true) {
		return 1
	}
	return 0
}

// removeStray removes dead clones, packs that are not whole, and what a kill has left.
func (c *Collection) removeStray() error {
	s := c.store
	if c.kept[missingName] { // This takes the place of the other signs of damage.
		if err := s.noteDamage(missingName); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(s.dir)
	for _, e := range entries {
		path := filepath.Join(s.dir, e.Name())
		open := slices.ContainsFunc(s.packs, func(p *pack) bool { return p.path == path })
		if open || c.kept[e.Name()] {
			continue
		}
		if info, err := e.Info(); err == nil {
			s.size.Add(-info.Size())
		}
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// copyFrom adds the sound ones of some of a pack's objects to the pack that is being written.
func (s *Store) copyFrom(p *pack, wanted func(i int) bool) error {
	for i := range p.index.count() {
		if !wanted(i) {
			continue
		}
		id, _ := p.index.entry(i)
		block, _, err := s.load(p, i)
		if err == nil {
			err = s.add(id, block)
		}
		if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	return nil
}

// remove removes packs that have been copied.
func (s *Store) remove(packs []*pack) error {
	if err := errors.Join(s.Flush(), s.Sync()); err != nil {
		return err
	}
	for _, p := range packs {
		if err := os.Remove(p.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_ = p.file.Close()
		s.size.Add(-p.size)
		s.packs = slices.DeleteFunc(s.packs, func(other *pack) bool { return other == p })
	}
	return nil
}

// maxSmallPacks is how many small packs a store has before some are merged.
const maxSmallPacks = 32

// Merge makes one pack of the smallest, if there are many, and writes at most room bytes. If it fails, the store has what it had.
// Other processes may use the store meanwhile, since a pack that they have open stays readable. Other goroutines may not.
func (s *Store) Merge(room int64) error {
	small := slices.DeleteFunc(slices.Clone(s.packs), func(p *pack) bool { return !p.small() })
	if len(small) <= maxSmallPacks {
		return nil
	}
	if err := s.Flush(); err != nil {
		return err
	}
	defer s.discard()
	slices.SortFunc(small, func(a, b *pack) int { return cmp.Compare(a.size, b.size) })
	room = min(room, maxPackSize/2)
	var copied []*pack
	for _, p := range small[:len(small)-maxSmallPacks/4] { // The largest would otherwise be copied every time.
		if room -= p.size; room < 0 {
			break
		}
		if err := s.copyFrom(p, func(int) bool { return true }); err != nil {
			return err
		}
		copied = append(copied, p)
	}
	return s.remove(copied)
}
