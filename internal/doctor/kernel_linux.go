package doctor

import (
	"errors"

	"github.com/nd7-dev/nd7/internal/install"
	"github.com/nd7-dev/nd7/pkg/linuxbox"
)

func (d Doctor) kernel() []Check {
	abi, err := linuxbox.Probe()
	if abi == 0 {
		return []Check{problem("Landlock", Fail, err, "uname -r  # then boot Linux 5.19 or later, with landlock in its lsm= option")}
	}
	checks := []Check{ok("Landlock", "ABI %d", abi), ok("namespaces", "a user namespace can be made and mounted in")}
	if fix := "sudo sysctl user.max_user_namespaces=15000  # in a container, allow them in its seccomp profile"; errors.Is(err, linuxbox.ErrNoNamespaces) && !install.Restricted() {
		checks[1] = problem(checks[1].Name, Fail, err, fix)
	} else if err != nil {
		checks[1] = problem(checks[1].Name, Fail, err, d.Installed.SetupCommand(d.System))
	}
	return checks
}
