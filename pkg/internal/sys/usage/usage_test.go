package usage

import (
	"bytes"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

func TestTheUseOfThisProcess(t *testing.T) {
	const size = 64 << 20
	self := proc.Job{{PID: os.Getpid()}}
	before := Of(self)
	held := bytes.Repeat([]byte{1}, size)
	if grown := Of(self).Memory - before.Memory; grown < size*9/10 || grown > 8*size {
		t.Errorf("%d bytes count as %d", size, grown)
	}
	runtime.KeepAlive(held)
	const spent = 200 * time.Millisecond
	var own syscall.Rusage
	for time.Duration(own.Utime.Nano()+own.Stime.Nano()) < spent {
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &own); err != nil {
			t.Fatal(err)
		}
	}
	if cpu, want := Of(self).CPU, time.Duration(own.Utime.Nano()+own.Stime.Nano()); cpu < want/2 || cpu > 2*want {
		t.Errorf("%v of CPU time count as %v", want, cpu)
	}
}
