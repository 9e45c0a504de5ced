package harness

import (
	"encoding/json"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
)

// DoctorReport is what one run of nd7 doctor has found.
type DoctorReport struct {
	w      *Workspace
	checks []doctor.Check
}

// Doctor runs nd7 doctor, which takes as long as dozens of sessions.
func (w *Workspace) Doctor() DoctorReport {
	w.T.Helper()
	r := w.ND7("doctor", "--json")
	var report doctor.Report
	w.Must(json.Unmarshal([]byte(r.Out), &report))
	r.Exits(map[bool]int{true: 1}[report.Failed()])
	for _, c := range report.Checks {
		if (c.Fix == "") != (c.Status == doctor.OK) {
			w.T.Errorf("a problem, and only a problem, has a fix: %+v", c)
		}
	}
	return DoctorReport{w, report.Checks}
}

// Check requires that the named check has the given status.
func (r DoctorReport) Check(name string, want doctor.Status) (found doctor.Check) {
	r.w.T.Helper()
	for _, c := range r.checks {
		if c.Name == name {
			found = c
		}
	}
	if found.Status != want {
		r.w.T.Errorf("%s is not %s: %+v", name, want, r.checks)
	}
	return found
}

// DoctorCheck runs nd7 doctor for one check.
func (w *Workspace) DoctorCheck(name string, want doctor.Status) doctor.Check {
	w.T.Helper()
	return w.Doctor().Check(name, want)
}
