package policy

import (
	"slices"
	"strings"
)

// BrowserDriver is the class of the IOKit user client that the Browser feature
// opens. Chromium asks it for power notifications as it starts.
const BrowserDriver = "RootDomainUserClient"

// BrowserServices returns the prefixes of the Mach services that the Browser
// feature can register and look up. Each name goes on with a process id.
func BrowserServices() []string {
	return []string{
		"org.chromium.Chromium.MachPortRendezvousServer.",
		"org.chromium.crashpad.child_port_handshake.",
		"com.google.chrome.for.testing.MachPortRendezvousServer.",
		"com.google.Chrome.MachPortRendezvousServer.",
	}
}

// decideBrowser answers for a service or a driver that no Service rule names.
func (p *Policy) decideBrowser(profile Profile, a Action) Decision {
	needed := a.Service == BrowserDriver
	if a.Op != OpDriver {
		needed = slices.ContainsFunc(BrowserServices(), func(prefix string) bool { return strings.HasPrefix(a.Service, prefix) })
	}
	if !needed {
		return Decision{Reason: "no rule grants that service"}
	}
	return p.decideFeature(profile, Browser)
}
