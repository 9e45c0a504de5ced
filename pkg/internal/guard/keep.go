package guard

import (
	"fmt"
	"os"
	"path/filepath"
)

// keep moves something that would be removed with the session to ~/.nd7/kept, where no program looks for it. It returns a line that says so.
func (g *Guard) keep(path string) string {
	dir := filepath.Join(g.StateDir(), "kept", g.ID)
	kept := filepath.Join(dir, filepath.Base(path))
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.Rename(path, kept)
	}
	if err != nil {
		return fmt.Sprintf("%s could not be kept: %v", filepath.Base(path), err)
	}
	return "kept as " + kept
}
