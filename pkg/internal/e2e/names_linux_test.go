package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestTheBoxShowsTheSessionsName(t *testing.T) {
	harness.OnePass(t)
	tty := runScript(newWorkspace(t), "nd7 allow ~/outside", "--name", "fix")
	tty.Answer("n", harness.BoxTitle+" (fix)")
}
