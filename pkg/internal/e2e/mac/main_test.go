// Package mac tries Apple's tools, and what nd7 assumes about them, on a real Mac. `make test-mac` runs it.
// On another system it runs those tests whose tools are there.
package mac

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
