package test

import (
	"encoding/json"
	"testing"

	"github.com/nd7-dev/nd7/internal/doctor"
	"github.com/nd7-dev/nd7/internal/harness"
)

func promises(w *harness.World) (doctor.Promises, harness.Result) {
	w.T.Helper()
	r := w.ND7("doctor", "--json")
	var report doctor.Report
	w.Must(json.Unmarshal([]byte(r.Out), &report))
	return report.Promises, r
}

func allPromisesHold(w *harness.World) harness.Result {
	w.T.Helper()
	p, r := promises(w)
	if p.Held != p.Total || p.Total < 100 {
		w.T.Errorf("%+v\n%s", p, r.Out)
	}
	return r
}

func TestTheKernelKeepsEveryPromise(t *testing.T) { allPromisesHold(newWorld(t)) }

func TestDoctorNoticesAnExitThatLeadsNowhere(t *testing.T) {
	w := newWorld(t)
	w.OwnBinaries("~/bin")
	w.Write("~/bin/nd7-exec", "#!/bin/sh\nexec /bin/sh \"$@\"\n")
	p, r := promises(w)
	if r.Exits(1); p.Held == p.Total || p.Total == 0 {
		t.Errorf("%+v", p)
	}
}
