// Package ledger tells the user's entries in a file from those that a session may have written there.
// An entry is the user's if it appeared while no session that can write the file was running.
package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Ledger is a directory in nd7's state, which no session can see.
type Ledger string

// For returns the ledger of the file or directory at a real path.
func For(stateDir, path string) Ledger { return Ledger(filepath.Join(stateDir, "ledgers", hash(path))) }

// hash keeps an entry's text, which may hold a token, out of the ledger.
func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// page is the file as it was when a session last began or ended.
type page struct {
	// Open is true if a session has been running since. One that is killed leaves it true.
	Open bool `json:"open"`
	// Users says of each entry whether it is the user's.
	Users map[string]bool `json:"users"`
}

func (p page) isUsers(entry string) bool {
	users, seen := p.Users[hash(entry)]
	return users || (!seen && !p.Open)
}

func (l Ledger) file() string { return filepath.Join(string(l), "entries.json") }

// read takes a ledger that is damaged for one that vouches for nothing.
func (l Ledger) read() (p page) {
	const maxSize = 16 << 20
	data, err := safefile.Read(l.file(), maxSize)
	if !errors.Is(err, fs.ErrNotExist) && json.Unmarshal(data, &p) != nil {
		return page{Open: true}
	}
	return p
}

// Users returns the test for the user's entries. It holds for entries that were read before this call.
func (l Ledger) Users() func(entry string) bool { return l.read().isUsers }

// Begin must be called before a session starts, and end after its last change to the file. entries reads the file.
func (l Ledger) Begin(entries func() []string) (end func() error, err error) {
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return nil, err
	}
	// Each running session holds a shared lock on this file.
	running, err := os.OpenFile(filepath.Join(string(l), "running"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	lock := func(how int) error { return unix.Flock(int(running.Fd()), how|unix.LOCK_NB) }
	if err := l.update(entries, func() (bool, error) { return true, lock(unix.LOCK_SH) }); err != nil {
		return nil, errors.Join(err, running.Close())
	}
	return func() error {
		return l.update(entries, func() (bool, error) {
			others := lock(unix.LOCK_EX) != nil
			return others, errors.Join(lock(unix.LOCK_UN), running.Close())
		})
	}, nil
}

// update notes the present entries, and whether a session runs from now on.
func (l Ledger) update(entries func() []string, open func() (bool, error)) error {
	lock, err := safefile.Lock(string(l))
	if err != nil {
		return err
	}
	defer lock.Close()
	before, now := l.read(), page{Users: map[string]bool{}}
	for _, entry := range entries() {
		now.Users[hash(entry)] = before.isUsers(entry)
	}
	now.Open, err = open()
	if err != nil {
		return err
	}
	data, _ := json.Marshal(now) // It holds only text and booleans.
	return safefile.Write(l.file(), data, 0o600)
}
