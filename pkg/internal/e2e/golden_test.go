package e2e

import (
	"cmp"
	"embed"
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// testdata is embedded because the second user may be unable to read the checkout.
//
//go:embed testdata
var testdata embed.FS

// ND7_GOLDEN_BIN names another directory of binaries to test.
func TestGolden(t *testing.T) {
	harness.OnePass(t)
	t.Parallel()
	harness.RunGolden(t, testdata, cmp.Or(os.Getenv("ND7_GOLDEN_BIN"), harness.Work("bin")))
}
