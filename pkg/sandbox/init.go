package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
)

// supervisorName is the name under which [Command] starts the calling program again.
const supervisorName = "nd7-sandbox"

var initialized bool

// Init must be the first call in main, or in TestMain. In the processes that
// this package starts for a sandbox, it does not return.
func Init() {
	run.Init()
	initialized = true
	if len(os.Args) < 3 || os.Args[0] != supervisorName {
		return
	}
	out := ui.Printer{W: os.Stderr}
	code, err := supervise(os.Args[1], os.Args[2:], out)
	if err != nil {
		out.Print(ui.AsNote(err))
	}
	os.Exit(code)
}

func supervise(encoded string, args []string, out ui.Printer) (int, error) {
	if nd7exec.Inside() {
		return run.CodeFailed, errors.New("a sandbox cannot be started inside another")
	}
	var o Options
	if err := json.Unmarshal([]byte(encoded), &o); err != nil {
		return run.CodeFailed, err
	}
	host, err := config.Locate()
	if err != nil {
		return run.CodeFailed, err
	}
	// On macOS the exit starts unconfined, so no file beside the calling program may be one.
	host.Exit = compile.NoExit
	settings, err := config.For(host.Machine, "", nil)
	if err != nil {
		return run.CodeFailed, err
	}
	out.Print(settings.Warnings...)
	settings.Network = cmp.Or(o.Network, settings.Network)
	return run.Run(run.Options{
		Host: host, Policy: settings.Options("", o.grants()), Args: args,
		Limits: settings.Limits(), Undo: settings.Undo, UndoLimits: settings.UndoLimits(), Quiet: true, Out: out,
	})
}
