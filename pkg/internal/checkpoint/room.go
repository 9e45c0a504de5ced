package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// ErrNoRoom means that a whole checkpoint does not fit.
var ErrNoRoom = errors.New("the checkpoint does not fit")

// room decides which of the files that a scan has to read are stored.
type room struct {
	// inStore is what the limit leaves, and size is the less of that and of what the disk leaves.
	inStore, size int64
	// ceiling is the size that the store may reach.
	ceiling int64
	// hopeful is true while the scan is run without measuring. It is given up once it has taken more than planned.
	hopeful bool
	planned int64
	// taken counts the bytes of first readings, and reread those of the others.
	taken, reread atomic.Int64
	leftOut       map[group]bool

	mu sync.Mutex
	// needs is nil unless the scan only measures.
	needs map[group]int64
}

// group is what is held or left out together: one large file, or the files of about one size in a directory of a root.
type group struct {
	rank rank
	path string
	// magnitude is the number of bits in their sizes.
	magnitude int
}

// rank says what gets room first.
type rank int

const (
	inGitDir rank = iota
	tracked
	inProject
	inGrant
)

// overhead is about what the store takes for a file besides its content.
const overhead = 160

func (r *room) measuring() bool { return r.needs != nil }

// SpareDisk returns how much can be written without filling the disk.
func SpareDisk(dir string, lastResort bool) int64 {
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil || st.Blocks == 0 {
		return 1 << 50
	}
	block := int64(st.Bsize) //nolint:unconvert,nolintlint // It has 32 bits on macOS.
	free := int64(st.Bavail) * block
	reserve := min(256<<20, int64(st.Blocks)*block/10)
	if lastResort {
		reserve = min(reserve, free/8)
	}
	return max(0, free-reserve)
}

// fit runs a scan within the room that there is. Nearly always little has changed, and one run is enough.
// Otherwise a second measures all that there is to read, and a third reads what has been chosen.
func (s *scanner) fit(ctx context.Context) (*Checkpoint, error) {
	used := s.store.Size()
	inStore, onDisk := max(0, s.Limit-used), SpareDisk(s.store.dir, s.LastResort)
	if s.Background { // Only small changes get any of the last quarter, so a large file that keeps changing cannot fill the store.
		inStore, onDisk = max((inStore-s.Limit/4)/4, inStore/256), onDisk/8
	}
	size := min(inStore, onDisk)
	s.room = &room{inStore: inStore, size: size, ceiling: used + size, hopeful: true, planned: min(size/8, 64<<20)}
	s.Whole = s.Whole && used > s.Limit/2
	if s.previous[0] != nil {
		if c, err := s.run(ctx); !errors.Is(err, ErrNoRoom) {
			return c, err
		}
	}
	r := &room{inStore: inStore, size: size, ceiling: used + size, needs: map[group]int64{}}
	s.room = r
	if _, err := s.run(ctx); err != nil {
		return nil, err
	}
	r.choose()
	if s.Whole && len(r.leftOut) > 0 {
		return nil, ErrNoRoom
	}
	return s.run(ctx)
}

// choose ends the measuring. If not all fits, it keeps an eighth of the room for later changes.
func (r *room) choose() {
	needs := r.needs
	r.needs, r.leftOut = nil, map[group]bool{}
	for _, size := range needs {
		r.planned += size
	}
	if r.planned <= r.size-r.size/64 {
		return
	}
	r.planned = 0
	for _, g := range slices.SortedFunc(maps.Keys(needs), func(a, b group) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(needs[a], needs[b]), strings.Compare(a.path, b.path), a.magnitude-b.magnitude)
	}) {
		if r.planned+needs[g] > r.size-r.size/8 {
			r.leftOut[g] = true
		} else {
			r.planned += needs[g]
		}
	}
}

// forget drops what has been measured of a grant.
func (r *room) forget(root string) {
	maps.DeleteFunc(r.needs, func(g group, _ int64) bool { return g.rank == inGrant && within(g.path, root) })
}

func (r *room) groupOf(e *Entry, p place) group {
	path := p.path + "/" + e.Name
	g := group{inProject, p.top, bits.Len64(uint64(e.Size))}
	if e.Size > r.size/16 {
		g.path = path
	}
	switch {
	case p.grant:
		g.rank = inGrant
	case p.gitDir != "":
		g.rank = inGitDir
	case p.tracked(path):
		g.rank = tracked
	}
	return g
}

// admit returns Held if a file is to be stored.
func (s *scanner) admit(e, old *Entry, p place) Reason {
	r := s.room
	refusal := NoRoom
	if r.size < r.inStore && e.Size <= r.inStore {
		refusal = DiskFull
	}
	switch {
	case old.lacksRoom() && s.staysOut(e, old, p):
		return old.Skipped
	case e.Size == 0 && !r.measuring():
		return Held
	case e.Size > r.size && (!s.Whole || e.Size > s.Limit):
	case r.measuring():
		g := r.groupOf(e, p)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.needs[g] += e.Size + overhead
	case len(r.leftOut) > 0 && r.leftOut[r.groupOf(e, p)]:
	case p.again && r.reread.Add(e.Size) > r.size-r.planned:
	case !p.again && r.hopeful && r.taken.Add(e.Size) > r.planned:
		s.fail(ErrNoRoom)
	case s.store.Size()+e.Size <= r.ceiling:
		return Held
	}
	return refusal
}

// staysOut reports whether a file that had no room is not worth the room that later changes need.
func (s *scanner) staysOut(e, old *Entry, p place) bool {
	if (s.Background || p.again) && e.status == old.status {
		return true
	}
	first := s.inBase(p.path + "/" + e.Name)
	return first.lacksRoom() && e.Size >= first.Size
}
