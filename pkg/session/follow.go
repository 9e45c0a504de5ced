package session

import (
	"os"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Follow returns a function that reads a session's record, as [Store.Read]
// does, but only when its file has changed. Callers share the result, and must
// not change it.
func (s Store) Follow(pid int) func() (*Record, error) {
	f := &follower{store: s, pid: pid}
	return f.read
}

type follower struct {
	store Store
	pid   int

	mu     sync.Mutex
	record *Record
	// file is what record was read from. While it is open, no later record can get its inode number.
	file *os.File
	info os.FileInfo
}

func (f *follower) read() (*Record, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	path := f.store.recordPath(f.pid)
	now, err := os.Lstat(path)
	if err == nil && f.record != nil && os.SameFile(now, f.info) && now.Size() == f.info.Size() && now.ModTime().Equal(f.info.ModTime()) {
		return f.record, nil
	}
	_ = f.file.Close() // It is nil at first.
	f.record = nil
	f.file, err = safefile.Open(path)
	if err == nil {
		f.info, err = f.file.Stat()
	}
	if err != nil {
		return f.store.decode(f.pid, nil, err)
	}
	// If the file is replaced in between, this is the newer record, and the next call reads it again.
	f.record, err = f.store.Read(f.pid)
	return f.record, err
}
