// Package version names this build.
package version

import "runtime/debug"

// Version is set by the linker.
var Version = ""

// String returns the version that the linker set, or else the module's.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
