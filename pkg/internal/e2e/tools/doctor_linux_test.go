package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestDoctorFindsTrueOnThePath(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.Need("unshare", "busybox")
	// A multi-call binary needs to be run under the right name.
	w.Sh(`mkdir ~/tools && ln -s "$(command -v busybox)" ~/tools/true`).OK()
	w.Sh(`PATH=~/tools:$PATH unshare -m sh -c 'mount --bind /dev/null /usr/bin/true && ! /usr/bin/true && nd7 doctor && nd7 doctor --reduced'`).
		Says("in the reduced mode").Lacks("it is not true").OK()
}
