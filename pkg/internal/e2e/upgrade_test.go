package e2e

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/jsonmatch"
	"github.com/nd7-dev/nd7/pkg/session"
)

func TestTheRecordsOfTheReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"linux", "darwin"} {
		t.Run(system, func(t *testing.T) { checkRecordLosesNothing(newWorkspace(t), "record-"+system+".json") })
	}
}

func checkRecordLosesNothing(w *harness.Workspace, name string) {
	written, err := testdata.ReadFile("testdata/" + harness.Release + "/" + name)
	w.Must(err)
	var owner struct{ PID int }
	w.Must(json.Unmarshal(written, &owner))
	w.Write("~/sessions/"+strconv.Itoa(owner.PID)+"/record.json", string(written))
	record, err := session.Store{Dir: w.Path("~/sessions")}.Read(owner.PID)
	w.Must(err)
	rewritten, err := json.Marshal(record)
	w.Must(err)
	w.Must(jsonmatch.Match(written, rewritten))
}
