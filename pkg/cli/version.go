package cli

import "runtime/debug"

// version is set by the linker.
var version = ""

// buildVersion returns the version that the linker set, or else the module's.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
