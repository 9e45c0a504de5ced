package proxy

import (
	"container/list"
	"context"
	"sync"
)

// maxLookups is how many of a session's queries can wait for the machine's resolver.
const maxLookups = 512

// lookups bounds the lookups in progress. At the limit the oldest gives way, so
// that those which never get an answer cannot keep a new one waiting.
type lookups struct {
	mu sync.Mutex
	// pending holds a context.CancelFunc for each lookup, the oldest first.
	pending list.List
}

// start returns the context for a new lookup. The caller must call done after it.
func (l *lookups) start() (ctx context.Context, done func()) {
	ctx, cancel := context.WithTimeout(context.Background(), HandshakeTimeout)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending.Len() == maxLookups {
		cancelOldest := l.pending.Remove(l.pending.Front()).(context.CancelFunc)
		cancelOldest()
	}
	entry := l.pending.PushBack(cancel)
	return ctx, func() {
		cancel()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending.Remove(entry)
	}
}
