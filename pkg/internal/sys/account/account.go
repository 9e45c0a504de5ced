// Package account finds the user's home directory by uid, never from $HOME, which
// any caller can forge.
package account

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
)

// StateName is the name, in the home directory, of nd7's own directory.
const StateName = ".nd7"

// Home returns the home directory of the account that runs this process.
func Home() (string, error) {
	if home := seam.Get().AccountHome; home != "" {
		return home, nil
	}
	home, err := lookup(os.Getuid())
	if err != nil {
		return "", fmt.Errorf("cannot find the home directory of uid %d: %w", os.Getuid(), err)
	}
	if !filepath.IsAbs(home) {
		return "", fmt.Errorf("the home directory of uid %d, %q, is not an absolute path", os.Getuid(), home)
	}
	return filepath.Clean(home), nil
}
