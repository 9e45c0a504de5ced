package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// A seccomp filter simulates each cause, with the errno that the real one gives.
func TestDoctorNamesWhatRefusesNamespaces(t *testing.T) {
	harness.OnePass(t)
	t.Parallel()
	for name, c := range map[string]struct {
		errno        syscall.Errno
		sysctl, want string
	}{
		"the limit":           {syscall.ENOSPC, "apparmor_restrict_unprivileged_userns=1", "sudo sysctl user.max_user_namespaces="},
		"Debian's switch":     {syscall.EPERM, "unprivileged_userns_clone=0", "sudo sysctl kernel.unprivileged_userns_clone=1"},
		"Ubuntu's AppArmor":   {syscall.EACCES, "apparmor_restrict_unprivileged_userns=1", "nd7 setup\n  nd7 run --reduced"},
		"an AppArmor profile": {syscall.EACCES, "unprivileged_userns_clone=1", "this AppArmor profile"},
		"a container":         {syscall.EPERM, "unprivileged_userns_clone=1", "seccomp=unconfined"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			file, value, _ := strings.Cut(c.sysctl, "=")
			w.Write("~/root/proc/sys/kernel/"+file, value+"\n")
			refusing := helper("without-namespaces", fmt.Sprint(int(c.errno)), w.Bin+"/nd7")
			w.Sh(refusing+" run true").Fails(125, "user namespaces are not available").Says(c.want)
			fix, _, _ := strings.Cut(c.want, "\n")
			w.Sh(refusing + " doctor").Exits(1).Says(fix)
		})
	}
}
