package selftest

import (
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// everydayRows are about what the default presets do for ordinary tools on a Mac.
func everydayRows() rows {
	return onMac(
		// Bun copies a package from its cache if it cannot clone it, but not after EPERM.
		refuses(probe.OpCloneTree, "~/.npm"), needing(policy.CloneEXDEV, refuses(probe.OpCloneErrno, "~/.npm")),

		// Under the filter, only the proxy reaches port 443.
		refuses(probe.OpDial, "224.0.0.1:443"),
		// Port 443 has the same rule as these ports, on which the fixture can listen.
		after("--connect example.org:$port2", refuses(connect, "$port2"), modelOnly(live(connect, "example.org:$port2"))),
		after("--connect example.org:$port2 --connect $port2", live(connect, "$port2")),

		modelOnly(
			refuses(connect, "example.com:443", "[::ffff:127.0.0.1]:443", "443", "[::1]:443"),
			after("--connect 443", live(connect, "443")),
			after("--preset loopback", live(connect, "443"), live(listen, "$free")),

			allows(lookup, "com.apple.PowerManagement.control"), refuses(lookup, "com.apple.lsd.mapdb"),
			after("--preset clipboard", live(lookup, "com.apple.lsd.mapdb"), refuses(lookup, "com.apple.lsd.modifydb")),
		),
	)
}
