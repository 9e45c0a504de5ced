package tools

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// This keeps a golden script from being edited to accept an incompatible change.
func TestTheReleasePassesTheGoldenScripts(t *testing.T) {
	harness.NeedCheckout(t)
	t.Parallel()
	bin, ok := harness.ReleaseBin()
	if !ok {
		harness.Skip(t, "the commit "+harness.Release+" in the checkout")
	}
	harness.RunGolden(t, os.DirFS(filepath.Join(harness.Repo(), "pkg/internal/e2e")), bin)
}
