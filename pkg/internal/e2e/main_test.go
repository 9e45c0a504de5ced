// Package e2e tests nd7's binaries against the real kernel, with nothing but
// Go, git and the base system. `make test` runs it. The tests in files without
// a system's name in theirs are written to run unchanged on Linux and macOS.
package e2e

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const secret = harness.Secret

var (
	newWorkspace = harness.New
	helper       = harness.Helper
)
