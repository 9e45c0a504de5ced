// Package ledger records what sessions could write, in order to tell the user's files from theirs.
package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Written is the set of the paths that any session could write. It is a directory in nd7's state, with a file for each.
type Written string

// WrittenIn returns the set in a state directory.
func WrittenIn(stateDir string) Written { return Written(filepath.Join(stateDir, "written")) }

func (w Written) file(path string) string {
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(string(w), hex.EncodeToString(sum[:16]))
}

// Add must be called before a session can write a real path. The file holds that path, so that the user can find it.
func (w Written) Add(path string) error {
	if err := os.MkdirAll(string(w), 0o700); err != nil {
		return err
	}
	if err := safefile.Create(w.file(path), path+"\n"); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Holds reports whether a session could ever write a real path, or a directory above it.
func (w Written) Holds(path string) bool {
	for ; path != "/" && path != "."; path = filepath.Dir(path) {
		if _, err := os.Lstat(w.file(path)); err == nil {
			return true
		}
	}
	return false
}
