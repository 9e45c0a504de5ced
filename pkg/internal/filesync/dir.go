package filesync

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// These bound a Dir.
const (
	maxFiles    = 10000
	maxFileSize = 1 << 20
)

// writeInProgress matches the temporary names of Claude Code and of safefile.Write.
var writeInProgress = lazy.Regexp(`\.tmp\.\d+\.[0-9a-f.]+$|^\.cc-writes$|^\..+\.\d+$`)

// Dir is a private copy of the regular files in a directory of data. A file that one side writes is copied to the other, and no removal is.
type Dir struct {
	Real, Private string
	// base has the hash of each file as it was when both sides last had the same.
	base map[string][sha256.Size]byte
}

// Sync brings both sides in step. Its error names each of the session's entries that the user's directory does not get.
func (d *Dir) Sync() error {
	if d.base == nil {
		d.base = map[string][sha256.Size]byte{}
	}
	private, err := os.ReadDir(d.Private)
	if len(private) > maxFiles {
		return fmt.Errorf("it has more than %d files", maxFiles)
	}
	for _, e := range private {
		if failure := d.copyIfChanged(e.Name(), d.Private, d.Real); failure != nil {
			err = errors.Join(err, fmt.Errorf("%q: %w", e.Name(), failure))
		}
	}
	actual, _ := os.ReadDir(d.Real)
	for _, e := range actual {
		_ = d.copyIfChanged(e.Name(), d.Real, d.Private) // The session does without it.
	}
	return err
}

func (d *Dir) copyIfChanged(name, from, to string) error {
	if writeInProgress().MatchString(name) {
		return nil
	}
	content, err := safefile.Read(filepath.Join(from, name), maxFileSize)
	sum := sha256.Sum256(content)
	if err != nil || sum == d.base[name] {
		return err
	}
	other, err := safefile.Read(filepath.Join(to, name), maxFileSize)
	switch otherSum := sha256.Sum256(other); {
	case errors.Is(err, fs.ErrNotExist), err == nil && otherSum == d.base[name]:
		err = safefile.Write(filepath.Join(to, name), content, 0o600)
	case err == nil && otherSum != sum:
		err = errors.New("it has changed outside the session too")
	}
	if err == nil {
		d.base[name] = sum
	}
	return err
}
