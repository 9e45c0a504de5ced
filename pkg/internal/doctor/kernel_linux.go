package doctor

import (
	"errors"
	"fmt"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/linuxbox"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func (d Doctor) kernel() kernel {
	abi, err := linuxbox.Probe()
	if abi == 0 {
		return kernel{checks: []Check{problem("Landlock", Fail, err, "uname -r  # then boot Linux 5.19 or later, with landlock in its lsm= option")}}
	}
	k := kernel{reduced: d.Reduced || errors.Is(err, linuxbox.ErrNoNamespaces)}
	namespaces, fix := ok("namespaces", "a user namespace can be made and mounted in"), "uname -r  # a later kernel closes this"
	switch {
	case err != nil && d.Reduced:
		namespaces = problem(namespaces.Name, Warn, fmt.Errorf("%w; the reduced mode needs none", err), d.Installed.NamespacesCommand(err))
	case err != nil:
		namespaces = problem(namespaces.Name, Fail, fmt.Errorf("%w; only `nd7 run --reduced` works here, which `reduced: true` in the config makes the default", err), d.Installed.NamespacesCommand(err))
	}
	k.checks = []Check{ok("Landlock", "ABI %d", abi), namespaces}
	name := "older kernel"
	if k.reduced {
		name, fix = "reduced", ""
	}
	for _, limit := range backend.For(&policy.Policy{System: policy.Linux, Reduced: k.reduced, LandlockABI: abi}).Limits() {
		k.checks = append(k.checks, Check{name, Warn, limit, fix})
	}
	return k
}
