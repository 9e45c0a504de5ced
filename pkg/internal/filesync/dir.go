package filesync

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// maxFiles bounds the files of a Dir.
const maxFiles = 10000

// Dir is a private copy of the Markdown files in a directory. Each file that the session writes is copied back, and no removal is.
type Dir struct {
	Real, Private string
	// saved has the hash of each copy as it was when the two were last the same.
	saved map[string][sha256.Size]byte
}

// OpenDir makes the copies. Both directories must exist.
func OpenDir(actual, private string) (*Dir, error) {
	d := &Dir{Real: actual, Private: private, saved: map[string][sha256.Size]byte{}}
	return d, d.copyChanged(actual, private)
}

// Sync copies back the files that have changed.
func (d *Dir) Sync() error { return d.copyChanged(d.Private, d.Real) }

func (d *Dir) copyChanged(from, to string) error {
	entries, err := os.ReadDir(from)
	if len(entries) > maxFiles {
		return fmt.Errorf("it has more than %d files", maxFiles)
	}
	const maxSize = 1 << 20
	for _, e := range entries {
		if !e.Type().IsRegular() || filepath.Ext(e.Name()) != ".md" {
			continue
		}
		content, failure := safefile.Read(filepath.Join(from, e.Name()), maxSize)
		sum := sha256.Sum256(content)
		if failure == nil && sum != d.saved[e.Name()] {
			failure = safefile.Write(filepath.Join(to, e.Name()), content, 0o600)
		}
		if failure == nil {
			d.saved[e.Name()] = sum
		}
		err = errors.Join(err, failure)
	}
	return err
}
