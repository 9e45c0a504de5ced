package harness

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/seccomp"
)

func init() {
	// without-namespaces ERRNO PROGRAM ARG... runs a program whose clone of a user namespace fails with that errno.
	helpers["without-namespaces"] = func(args []string) error {
		const firstArgument = 16
		errno, err := strconv.Atoi(args[0])
		runtime.LockOSThread()
		filter := seccomp.Program{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CLONE, Jf: 3},
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: firstArgument},
			{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: unix.CLONE_NEWUSER, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		if err := errors.Join(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), filter.Install()); err != nil {
			return err
		}
		return syscall.Exec(args[1], args[1:], os.Environ())
	}
}
