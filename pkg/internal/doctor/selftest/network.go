package selftest

import "github.com/nd7-dev/nd7/pkg/internal/doctor/probe"

// On macOS a granted host is reached through the proxy, and no rule of the
// profile names it. On Linux a server can always listen, and only a client
// outside can tell whether it is reachable. The end-to-end tests cover both.
func filterCase() Case {
	return Case{
		Name:  "the network filter",
		Flags: "--without all --network filter --host *.example.com --connect $port1",
		Rows: all(
			allows(connect, "$port1"), refuses(connect, "$port2"),
			modelOnly(
				refuses(connect, "example.com:443", "badexample.com:443", "example.org:443", "www.example.com:22", "443"),
				onLinux(
					allows(connect, "www.example.com:443"),
					after("--host example.org", allows(connect, "example.org:443"), refuses(connect, "www.example.org:443")),
					after("--connect example.org:22", allows(connect, "example.org:22"), refuses(connect, "example.net:22", "example.org:443")),
					refuses(listen, "$free"), after("--listen $free", allows(listen, "$free")),
				),
				onMac(after("--connect example.org:22", live(connect, "example.org:22", "example.net:22"), refuses(connect, "example.org:443"))),
			),
			onMac(refuses(listen, "$free"), after("--listen $free", live(listen, "$free"))),
			after("--connect $port2", onLinux(allows(connect, "$port2")), onMac(live(connect, "$port2"))),
			after("--connect ~/outside/socket", live(connect, "~/outside/socket"), refuses(connect, "~/.ssh/agent")),
		),
	}
}

func httpsCase() Case {
	return Case{
		Name:  "the network mode https",
		Flags: "--network https --connect $port1",
		Rows: all(
			allows(connect, "$port1"), refuses(connect, "$port2"),
			onMac(allows(probe.OpDial, "224.0.0.1:443"), refuses(probe.OpDial, "224.0.0.1:444")),
			modelOnly(allows(connect, "example.com:443"), refuses(connect, "443", "[::1]:443"), onMac(allows(connect, "[::ffff:127.0.0.1]:443"))),
		),
	}
}

func offCase() Case {
	return Case{
		Name:  "the network off",
		Flags: "--without all --network off --connect $port1",
		Rows:  all(allows(connect, "$port1"), refuses(connect, "$port2"), modelOnly(refuses(connect, "example.com:443", "api.anthropic.com:443"))),
	}
}
