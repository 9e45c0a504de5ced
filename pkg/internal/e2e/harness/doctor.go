package harness

import (
	"encoding/json"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
)

// DoctorCheck runs nd7 doctor, and requires that the named check has the given status.
func (w *Workspace) DoctorCheck(name string, want doctor.Status) doctor.Check {
	w.T.Helper()
	r := w.ND7("doctor", "--json")
	var report doctor.Report
	w.Must(json.Unmarshal([]byte(r.Out), &report))
	r.Exits(map[bool]int{true: 1}[report.Failed()])
	var found doctor.Check
	for _, c := range report.Checks {
		if (c.Fix == "") != (c.Status == doctor.OK) {
			w.T.Errorf("a problem, and only a problem, has a fix: %+v", c)
		}
		if c.Name == name {
			found = c
		}
	}
	if found.Status != want {
		w.T.Errorf("%s is not %s:\n%s", name, want, r.Out)
	}
	return found
}
