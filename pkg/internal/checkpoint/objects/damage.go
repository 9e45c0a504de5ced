package objects

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/unix"
)

// A copy of an object that is found to be damaged counts as missing from then on, so it is stored again when it is next put.

const (
	// badSuffix marks the files that tell later processes of damage.
	badSuffix = ".bad"
	// missingName is the one that names no copy.
	missingName = "missing" + badSuffix
)

// Damaged reports whether objects are known to be lost. An object's presence then says nothing of those that it names.
func (s *Store) Damaged() bool { return s.damaged.Load() }

func (s *Store) noteDamage(name string) error {
	s.damaged.Store(true)
	s.bad.Store(name, true)
	return os.WriteFile(filepath.Join(s.dir, name), nil, 0o600)
}

// badName is that of the file which says that a pack's copy of an object is damaged.
func (p *pack) badName(id ID) string { return filepath.Base(p.path) + "." + id.String() + badSuffix }

func (s *Store) isBad(p *pack, id ID) bool {
	if !s.Damaged() {
		return false
	}
	_, bad := s.bad.Load(p.badName(id))
	return bad
}

func decode(block []byte) (data []byte, ok bool) {
	if size, err := s2.DecodedLen(block); err != nil || size > maxObjectSize {
		return nil, false
	}
	data, err := s2.Decode(nil, block)
	return data, err == nil
}

// load returns one copy of an object, as it is stored and decoded, after checking it against its ID.
func (s *Store) load(p *pack, i int) (block, data []byte, err error) {
	id, at := p.index.entry(i)
	block, err = at.read(p.file)
	if err != nil && !errors.Is(err, unix.EIO) {
		return nil, nil, err
	}
	data, ok := decode(block)
	if !ok || ID(sha256.Sum256(data)) != id {
		_ = s.noteDamage(p.badName(id)) // Otherwise the next process finds it again.
		return nil, nil, fmt.Errorf("%w: the object %.12s has changed", ErrDamaged, id)
	}
	return block, data, nil
}

// Scrub checks some bytes of the packs, from a random object on, and reports whether it has found new damage.
func (s *Store) Scrub(ctx context.Context, size int) (found bool) {
	const leastCost = 4 << 10
	s.mu.RLock()
	packs := slices.Clone(s.packs)
	s.mu.RUnlock()
	for _, n := range rand.Perm(len(packs)) {
		p := packs[n]
		first := rand.IntN(p.index.count() + 1)
		for i := 0; i < p.index.count() && size > 0 && ctx.Err() == nil; i++ {
			at := (first + i) % p.index.count()
			if id, _ := p.index.entry(at); !s.isBad(p, id) {
				_, data, err := s.load(p, at)
				found = found || errors.Is(err, ErrDamaged)
				size -= max(len(data), leastCost)
			}
		}
	}
	return found
}
