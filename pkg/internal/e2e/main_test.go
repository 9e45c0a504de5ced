// Package e2e holds the end-to-end tests. Those in files without a system's
// name in theirs are written to run unchanged on Linux and macOS.
package e2e

import (
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const secret = harness.Secret

var (
	newWorkspace = harness.New
	helper       = harness.Helper
)

// watchFIFO makes a FIFO. The function that it returns waits until something
// holds the FIFO open, calls end, and waits until nothing does.
func watchFIFO(w *harness.Workspace, name string) func(end func()) {
	w.Must(syscall.Mkfifo(w.Path(name), 0o600))
	opened, closed := make(chan struct{}), make(chan struct{})
	go func() {
		f, _ := os.Open(w.Path(name))
		close(opened)
		_, _ = io.Copy(io.Discard, f)
		_ = f.Close()
		close(closed)
	}()
	wait := func(ch chan struct{}, failure string) {
		w.T.Helper()
		select {
		case <-ch:
		case <-time.After(harness.Timeout / 4):
			w.T.Fatal(failure)
		}
	}
	return func(end func()) {
		w.T.Helper()
		wait(opened, "the process never started")
		end()
		wait(closed, "the process is still running")
	}
}

// background starts a program that is killed when the test ends, and returns its pid.
func background(w *harness.Workspace, program string, args ...string) int {
	cmd := w.Cmd(program, args...)
	w.Must(cmd.Start())
	w.T.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}
