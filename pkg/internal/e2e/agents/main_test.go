// Package agents tests nd7 with the real agents, which npm installs when a test
// first asks for one. `make test-agents` runs it.
package agents

import (
	"embed"
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const secret = harness.Secret

var (
	newWorkspace = harness.New
	eachClaude   = harness.EachClaude
)

// testdata is embedded because the second user may be unable to read the checkout.
//
//go:embed testdata
var testdata embed.FS
