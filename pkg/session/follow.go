package session

import (
	"bytes"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Follow returns a function that reads a session's record, as [Store.Read]
// does, and decodes it only when it has changed. Callers share the result, and
// must not change it.
func (s Store) Follow(pid int) func() (*Record, error) {
	var mu sync.Mutex
	var text []byte
	var record *Record
	return func() (*Record, error) {
		mu.Lock()
		defer mu.Unlock()
		now, err := safefile.Read(s.recordPath(pid), maxRecordSize)
		if err == nil && record != nil && bytes.Equal(now, text) {
			return record, nil
		}
		text = now
		record, err = s.decode(pid, now, err)
		return record, err
	}
}
