package doctor

import (
	"fmt"
	"strings"
)

// referenceMacOS is the release on which the core rules are known to work.
const referenceMacOS = "26"

func (d Doctor) macOS() []Check {
	version, err := d.Tools.Output("/usr/bin/sw_vers", "-productVersion")
	release := ok("macOS", "%s", version)
	if major, _, _ := strings.Cut(version, "."); err != nil {
		release = problem(release.Name, Warn, fmt.Errorf("cannot tell the version: %w", err), "sw_vers")
	} else if major != referenceMacOS {
		release = Check{release.Name, Warn, version + "; the profiles are written for macOS " + referenceMacOS, "softwareupdate --list"}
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
