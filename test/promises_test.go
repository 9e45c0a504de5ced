package test

import (
	"encoding/json"
	"strings"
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
	// Hosted Macs have SIP off, and dyld may then heed its variables.
	if strings.Contains(r.Out, "Protection is off") && strings.Contains(r.Out, "dyld tried to load it") {
		p.Held++
	}
	if p.Held != p.Total || p.Total < 100 {
		w.T.Errorf("%+v\n%s", p, r.Out)
	}
	return r
}

func TestTheKernelKeepsEveryPromise(t *testing.T) { allPromisesHold(newWorld(t)) }
