// Package scratchtest makes scratch homes for unit tests.
package scratchtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Home returns the real path of a new directory, which is removed at the end of the test.
// It is not in TMPDIR, for which policies have rules of their own, and which on a Mac is too long for a socket.
func Home(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "nd7-")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = safefile.RemoveAll(dir) })
	return dir
}
