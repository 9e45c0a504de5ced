package sysfiles

import (
	"net/netip"
	"os"
	"strings"
)

// addResolver replaces each link-local name server, because the session lacks
// the interface that leads to it. nd7's DNS answers at any other address.
func (c copies) addResolver() {
	const path = "/etc/resolv.conf"
	data, _ := os.ReadFile(path) // Without the file, resolvers ask the loopback.
	if changed := withoutLinkLocal(string(data)); changed != string(data) {
		c[path] = changed
	}
}

func withoutLinkLocal(config string) string {
	var b strings.Builder
	for line := range strings.Lines(config) {
		if f := strings.Fields(line); len(f) > 1 && f[0] == "nameserver" {
			if addr, err := netip.ParseAddr(f[1]); err == nil && addr.Is6() && (addr.Zone() != "" || addr.IsLinkLocalUnicast()) {
				line = "nameserver 127.0.0.1\n"
			}
		}
		b.WriteString(line)
	}
	return b.String()
}
