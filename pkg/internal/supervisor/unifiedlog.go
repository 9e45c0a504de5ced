package supervisor

import (
	"errors"
	"fmt"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/unifiedlog"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// readSystemLog records the denials and programs that Seatbelt reports.
func (b *seatbeltBox) readSystemLog() {
	err := errors.New("only an admin account can read the system log")
	if unifiedlog.Permitted() {
		b.stopLog, err = unifiedlog.Stream(unifiedlog.Program, tag(b.record), b.onReport)
	}
	recording := b.record.Policy.Record
	switch {
	case err != nil && recording:
		b.Warnings = append(b.Warnings, b.logGap(err))
	case err != nil:
		b.Notes = append(b.Notes, b.logGap(err))
	case recording:
		b.Warnings = append(b.Warnings, b.logNote("programs are recorded from the system log, which drops lines under load: the list may be incomplete"))
	}
}

func (b *seatbeltBox) logGap(cause error) ui.Note {
	return b.logNote(fmt.Sprintf("%v, so `nd7 log` has only what the proxy and the hook see, and --record lists no programs", cause))
}

func (b *seatbeltBox) onReport(report unifiedlog.Report) {
	switch {
	case !report.Allowed:
		b.recorder.Denied(report.Action)
	case report.Op == policy.OpExec:
		chain := []string{report.Path}
		for _, interpreter := range b.Host.Helpers(report.Path) {
			chain = append(chain, b.Host.Real(interpreter))
		}
		b.recorder.Started(chain...)
	}
}
