package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Why returns the reason for a skip, with its size if that is known.
func (s Skip) Why() string {
	if s.Size == 0 {
		return s.Reason
	}
	return humanize.IBytes(uint64(s.Size)) + ", " + s.Reason
}

// skipList gathers what the user would miss. It is safe for concurrent use.
type skipList struct {
	mu    sync.Mutex
	skips map[skipKey]skipped
	// reason is that of any of them.
	reason Reason
}

type skipKey struct {
	path   string
	reason Reason
}

// skipped is one or more paths, of which one is given.
type skipped struct {
	one   string
	count int
	size  int64
}

// add lists a skipped entry. The small files that have no room are listed together, under a directory above them.
func (l *skipList) add(path string, e *Entry, top string) {
	const small = 1 << 20
	if e.Skipped == NotAFile || e.Skipped == Hidden {
		return
	}
	key, s := skipKey{path, e.Skipped}, skipped{one: path, count: 1}
	if e.Kind == File && e.lacksRoom() {
		s.size = e.Size
		if e.Size < small {
			key.path = top
		}
	}
	l.merge(key, s)
}

func (l *skipList) merge(key skipKey, s skipped) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.skips == nil {
		l.skips = map[skipKey]skipped{}
	}
	l.reason = key.reason
	l.skips[key] = skipped{s.one, l.skips[key].count + s.count, l.skips[key].size + s.size}
}

// addAll adds a list that is complete.
func (l *skipList) addAll(other *skipList) {
	for key, s := range other.skips {
		l.merge(key, s)
	}
}

// largest returns the first skips, and how many there are. A directory that was not measured is
// taken for larger than any file, unless it can be rebuilt, which matters least.
func (l *skipList) largest() (skips []Skip, count int) {
	const most = 100
	weight := func(key skipKey) int64 {
		switch size := l.skips[key].size; {
		case key.reason == Rebuildable:
			return -1
		case size == 0 && slices.Contains([]Reason{TooLarge, NoRoom, DiskFull}, key.reason):
			return 1 << 62
		default:
			return size
		}
	}
	keys := slices.SortedFunc(maps.Keys(l.skips), func(a, b skipKey) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), strings.Compare(a.path, b.path))
	})
	for _, key := range keys[:min(len(keys), most)] {
		s := l.skips[key]
		skip := Skip{ui.Escape(s.one), key.reason.String(), s.size}
		if s.count > 1 {
			skip.Path = ui.Escape(key.path)
			skip.Reason += fmt.Sprintf(" for %d of its files", s.count)
		}
		skips = append(skips, skip)
	}
	return skips, len(keys)
}
