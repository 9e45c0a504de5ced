package install

import (
	"bytes"
	"errors"
	"os"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func sysctlIs(name, value string) bool {
	setting, _ := os.ReadFile(system("/proc/sys/" + name))
	return string(bytes.TrimSpace(setting)) == value
}

// Restricted reports whether AppArmor keeps user namespaces from programs that
// have no profile, as Ubuntu's does.
func Restricted() bool { return sysctlIs("kernel/apparmor_restrict_unprivileged_userns", "1") }

// NamespacesCommand returns the command that lets nd7 use user namespaces,
// given the error with which the kernel refused one.
func (b Binaries) NamespacesCommand(refusal error) string {
	switch {
	case errors.Is(refusal, syscall.ENOSPC):
		return "sudo sysctl user.max_user_namespaces=15000"
	case errors.Is(refusal, syscall.EPERM) && sysctlIs("kernel/unprivileged_userns_clone", "0"):
		return "sudo sysctl kernel.unprivileged_userns_clone=1"
	case Restricted():
		return b.SetupCommand(policy.Linux)
	case errors.Is(refusal, syscall.EACCES):
		return "cat /proc/self/attr/current  # this AppArmor profile or SELinux domain must allow user namespaces and mounts"
	default:
		return "systemd-detect-virt --container  # a container or a chroot refuses them; Docker needs --security-opt with seccomp=unconfined, apparmor=unconfined and systempaths=unconfined"
	}
}
