package harness

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

func missingKernel() error { return nil }

// confine only changes the user: macOS has no namespaces.
func confine(cmd *exec.Cmd, uid int) {
	cmd.Env = append(os.Environ(), stageVar+"=test")
	if uid != os.Getuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
	}
}

func isolate() error { return errors.New("macOS has no such stage") }
