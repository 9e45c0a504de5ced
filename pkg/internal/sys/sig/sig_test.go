package sig

import (
	"syscall"
	"testing"
)

// The statuses are darwin's, where SIGSTOP is 17 and SIGTSTP 18.
func TestStopped(t *testing.T) {
	for status, want := range map[syscall.WaitStatus]syscall.Signal{0x117f: 17, 0x127f: 18, 0: 0, 0x7f00: 0, 0x0009: 0, 0x008b: 0} {
		got, stopped := Stopped(status)
		if stopped != (want != 0) || (stopped && got != want) {
			t.Errorf("%#x: got signal %d, stopped %v", uint32(status), got, stopped)
		}
	}
}
