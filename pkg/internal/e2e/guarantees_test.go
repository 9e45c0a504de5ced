package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func guarantees(w *harness.Workspace) (doctor.Guarantees, harness.Result) {
	w.T.Helper()
	r := w.ND7("doctor", "--json")
	var report doctor.Report
	w.Must(json.Unmarshal([]byte(r.Out), &report))
	return report.Guarantees, r
}

func allGuaranteesHold(w *harness.Workspace) harness.Result {
	w.T.Helper()
	p, r := guarantees(w)
	// Hosted Macs have SIP off, and dyld may then heed its variables.
	if strings.Contains(r.Out, "Protection is off") && strings.Contains(r.Out, "dyld tried to load it") {
		p.Held++
	} else {
		r.OK()
	}
	if p.Held != p.Total || p.Total < 100 {
		w.T.Errorf("%+v\n%s", p, r.Out)
	}
	return r
}

func TestEveryGuaranteeHolds(t *testing.T) { allGuaranteesHold(newWorkspace(t)) }

// libSystem prints this line when it refuses a second profile, which one of doctor's cases causes.
func TestDoctorIsNotFailedByStandardError(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	shell := w.Write("~/noisy/bash", "#!/bin/bash\necho 'sandbox initialization failed: Operation not permitted' >&2\nexec /bin/bash \"$@\"\n")
	w.Must(os.Chmod(shell, 0o700))
	w.Setenv("SHELL=" + shell)
	w.Run("nd7-exec -c true").OK().Says("sandbox initialization failed")
	allGuaranteesHold(w)

	w.Write(shell, "#!/bin/bash\necho 'the shell is broken' >&2\nexit 1\n")
	w.ND7("doctor").Exits(1).Says("the shell is broken")
}

func TestDoctorTriesTheRelayAndARestart(t *testing.T) {
	report := newWorkspace(t).Doctor()
	report.Check("terminal relay", doctor.OK)
	report.Check("restart", doctor.OK)
}
