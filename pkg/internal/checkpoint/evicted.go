package checkpoint

import (
	"errors"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// errEvicted is why an undo does not touch an evicted path: no checkpoint can hold what is there now.
var errEvicted = errors.New("its content is only in the cloud; download it, and undo again")

func (e *Entry) evicted() bool { return e != nil && e.Skipped == Evicted }

// sameEvicted compares two files of which one is evicted. Evicting and downloading keep the size and mtime, but not the ctime.
func sameEvicted(a, b *Entry) bool { return a.Mode == b.Mode && a.Size == b.Size && a.Mtime == b.Mtime }

// downloads reports whether a path is read even if it is evicted. Those are git's own files but for its objects.
// They are small, and an undo that lacked some would leave a broken repository.
func (p *place) downloads(path string) bool {
	if name := filepath.Base(path); name == dotGit || name == git.IgnoreFile {
		return true
	}
	return p.gitDir != "" && !Change{Path: path, GitDir: p.gitDir}.IsObject()
}
