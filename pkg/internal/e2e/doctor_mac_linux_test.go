package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// This Seatbelt enforces nothing, so the sessions run as on a Mac, and doctor must notice that nothing is refused.
func TestAMacsBugReport(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.PlayMac()
	readReport(w, w.ND7("doctor", "--report").Exits(1)).Lacks(w.Home).Says(
		"ok    terminal relay", "warn  restart: the program could write outside the project in 2 of its two starts",
		"under the network filter? Yes.", "still give its errno? No: ", "for an empty profile.", "calls of lstat were refused",
	)
	w.Absent("~/.nd7")
}
