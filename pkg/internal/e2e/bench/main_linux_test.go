// Package bench holds the benchmarks. `make bench` runs them.
package bench

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const secret = harness.Secret

var helper = harness.Helper
