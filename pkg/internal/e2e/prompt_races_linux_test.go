package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestNoBoxOpensWhileTheSessionStops(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	// Steady output makes nd7 wait before it stops, which gives the next request time to open a box.
	tty := runScript(w, `setsid sh -c 'while printf "\r"; do sleep 0.002; done' &
		for i in 1 2 3 4; do setsid nd7 allow --host h$i.example 2>/dev/null & done; read -r line; echo "got $line"`, "--network", "filter")
	tty.Expect("[y] this")
	w.Eventually("the other requests wait", func() bool { return strings.Count(w.ND7("status").Out, "pending:") == 4 })
	tty.Type(harness.CtrlZ)
	tty.Expect("Stopped")
	if modes := tty.State().Modes; modes[ansi.ModeAltScreenSaveCursor] || !modes[ansi.ModeTextCursorEnable] {
		t.Error("the shell got the terminal with a box on it")
	}
	tty.Enter("fg")
}

func TestASignalDuringARestartEndsTheSession(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	program := w.Write("~/tools/claude", "#!/bin/bash\necho start >> starts\ntrap 'touch ending' TERM\ntrap 'exit 9' HUP\ntouch ready\nwhile :; do sleep 0.05; done\n")
	w.Sh("chmod +x ~/tools/claude").OK()
	cmd := w.Cmd("nd7", "run", "--quiet", program)
	var output strings.Builder
	cmd.Stderr = &output
	w.Must(cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	w.Eventually("the agent has started", func() bool { return w.Exists("ready") })
	w.ND7("allow", "--restart", w.Outside).OK()
	w.Eventually("the restart has begun", func() bool { return w.Exists("ending") })
	w.Must(cmd.Process.Signal(syscall.SIGHUP))
	w.Eventually("the session has ended", func() bool { return strings.Contains(w.ND7("status").Out, "no session") })
	_ = cmd.Wait() // The exit code is checked below.
	if code := cmd.ProcessState.ExitCode(); code != 9 || strings.Contains(output.String(), "has exited") {
		t.Errorf("nd7 exited with %d:\n%s", code, &output)
	}
	w.Holds("starts", "start\n")
}

func TestARestartEndsTheAgentBehindAWrapper(t *testing.T) {
	harness.OnePass(t)
	harness.EachMode(t, func(w *harness.Workspace) {
		// The wrapper ends at SIGTERM and does not pass it on, as npm's loaders do.
		w.Write("agent.sh", "trap 'echo $1 >> ended; exit' TERM\ntouch $1\nwhile :; do sleep 0.05; done\n")
		program := w.Write("~/tools/claude", "#!/bin/bash\n[ -e agent ] && { cp ended seen; exit; }\nsetsid -f bash agent.sh server\nbash agent.sh agent\nexit\n")
		w.Sh("chmod +x ~/tools/claude").OK()
		cmd := w.Cmd("nd7", "run", "--quiet", program)
		w.Must(cmd.Start())
		w.T.Cleanup(func() { _ = cmd.Process.Kill() })
		w.Eventually("the agent and its server have started", func() bool { return w.Exists("agent") && w.Exists("server") })
		w.ND7("allow", "--restart", w.Outside).OK()
		w.Must(cmd.Wait())
		w.Holds("seen", "agent\n")
	})
}
