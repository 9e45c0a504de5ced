package harness

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/seccomp"
)

func init() {
	// with-listener PROGRAM ARG... runs a program with the seccomp listener taken, as on WSL2.
	helpers["with-listener"] = func(args []string) error {
		runtime.LockOSThread()
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		if _, err := (seccomp.Intercept{GroupSignals: true}).Listen(); err != nil {
			return err
		}
		return (&exec.Cmd{Path: args[0], Args: args, Stdout: os.Stdout, Stderr: os.Stderr}).Run()
	}
	// without-landlock PROGRAM ARG... runs a program on what looks like a kernel without it.
	helpers["without-landlock"] = func(args []string) error {
		runtime.LockOSThread()
		filter := seccomp.Program{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), filter.Install()); err != nil {
			return err
		}
		return syscall.Exec(args[0], args, os.Environ())
	}
}
