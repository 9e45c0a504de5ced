package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"nd7": func() {
		home := os.Getenv("HOME")
		seam.Set(seam.Overrides{AccountHome: home, InstallRoot: filepath.Join(home, "root")})
		os.Exit(Main(os.Args[1:], Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
	}})
}

// TestCommands runs the scripts in testdata, one for each topic. They start no session.
// Each has its files in $HOME, and starts in ~/project.
func TestCommands(t *testing.T) {
	if nd7exec.Inside() {
		t.Skip("the commands do not work inside an nd7 session")
	}
	// A session has its own /tmp, so the homes are elsewhere.
	root, err := os.MkdirTemp("/var/tmp", "nd7-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	testscript.Run(t, testscript.Params{
		Dir: "testdata", WorkdirRoot: root, RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Cd = filepath.Join(env.WorkDir, "project")
			return errors.Join(os.MkdirAll(env.Cd, 0o700), os.MkdirAll(filepath.Join(env.WorkDir, "outside"), 0o700))
		},
	})
}

// exits CODE PROGRAM [ARG...] runs a program and checks its exit code.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARG...]")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("it exited %d, want %s", code, args[0])
	}
}
