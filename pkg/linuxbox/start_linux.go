package linuxbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/broker"
	"github.com/nd7-dev/nd7/pkg/internal/linux/spawn"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/session"
)

const self = "/proc/self/exe"

func startInNamespaces(attr os.ProcAttr) (*os.Process, error) {
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	attr.Sys = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWIPC | unix.CLONE_NEWNET,
		UidMappings: same(os.Geteuid()), GidMappings: same(os.Getegid()),
		// These capabilities apply only inside the new namespace, and on the user's own files.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SYS_RESOURCE, unix.CAP_SYS_PTRACE, unix.CAP_DAC_OVERRIDE},
	}
	p, err := os.StartProcess(self, []string{wire.BrokerName}, &attr)
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != unix.EAGAIN && errno != unix.ENOMEM {
		return nil, fmt.Errorf("%w: cannot make one: %w", ErrNoNamespaces, errno)
	}
	return p, err
}

// startReduced starts the broker from a restricted thread, so that all its
// threads, and so all its commands, share one Landlock scope.
func startReduced(c broker.Config, attr os.ProcAttr) (p *os.Process, err error) {
	err = spawn.OnOwnThread(func() (err error) {
		err = c.ABI.RestrictScopes()
		if err == nil {
			p, err = os.StartProcess(self, []string{wire.BrokerName, session.Store{Dir: c.SessionsDir}.Path(c.PID)}, &attr)
		}
		return err
	})
	return p, err
}

// brokerFiles returns the broker's descriptors. The last is a high-numbered
// duplicate, which makes the kernel grow the descriptor table before the broker
// has threads. After that, each doubling would take about 10 ms.
func brokerFiles(control, calls *os.File) []*os.File {
	const spare = 511
	files := []*os.File{2: os.Stderr, broker.ControlFD: control, broker.CallsFD: calls, spare: calls}
	if limit := new(unix.Rlimit); unix.Getrlimit(unix.RLIMIT_NOFILE, limit) != nil || limit.Cur < 2*spare {
		return files[:broker.CallsFD+1]
	}
	return files
}
