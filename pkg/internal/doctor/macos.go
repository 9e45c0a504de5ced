package doctor

import (
	"fmt"
	"strings"
)

// oldestMacOS is the first release for which the profiles are written.
const oldestMacOS = 15

func (d Doctor) macOS() []Check {
	version, err := d.Tools.Output("/usr/bin/sw_vers", "-productVersion")
	release := ok("macOS", "%s", version)
	var major int
	if err == nil {
		_, err = fmt.Sscanf(version, "%d", &major)
	}
	if err != nil {
		release = problem(release.Name, Warn, fmt.Errorf("cannot tell the version: %w", err), "sw_vers")
	} else if major < oldestMacOS {
		release = Check{release.Name, Warn, fmt.Sprintf("%s; the profiles are written for macOS %d and later", version, oldestMacOS), "softwareupdate --list"}
	}
	status, err := d.Tools.Output("/usr/bin/csrutil", "status")
	sip := ok("SIP", "System Integrity Protection is on")
	const fix = "csrutil enable  # in macOS Recovery"
	switch {
	case err == nil && strings.Contains(status, "status: enabled."):
	case err == nil && strings.Contains(status, "status: disabled"):
		// Whether dyld then still honours the hardened runtime is one of the guarantees.
		sip = Check{sip.Name, Warn, "System Integrity Protection is off, so DYLD_INSERT_LIBRARIES may reach nd7-exec", fix}
	default:
		sip = Check{sip.Name, Warn, "System Integrity Protection is not known to be fully on", fix}
	}
	return []Check{release, sip}
}
