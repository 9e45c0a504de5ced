package harness

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

func missingKernel() error { return nil }

// adminGroup is the group whose members may read the system log.
const adminGroup = 80

// confine only changes the user: macOS has no namespaces.
func confine(cmd *exec.Cmd, uid int) {
	cmd.Env = append(os.Environ(), phaseVar+"=test")
	if uid != os.Getuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid), Groups: []uint32{uint32(uid), adminGroup}}}
	}
}

func isolate() error { return errors.New("macOS has no namespaces to set up") }
