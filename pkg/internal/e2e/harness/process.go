package harness

import (
	"io"
	"os"
	"syscall"
	"time"
)

// WatchFIFO makes a FIFO. The function that it returns waits until something
// holds the FIFO open, calls end, and waits until nothing does.
func (w *Workspace) WatchFIFO(name string) func(end func()) {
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
		case <-time.After(Timeout / 4):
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

// Background starts a program that is killed when the test ends, and returns its pid.
func (w *Workspace) Background(program string, args ...string) int {
	cmd := w.Cmd(program, args...)
	w.Must(cmd.Start())
	w.T.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}
