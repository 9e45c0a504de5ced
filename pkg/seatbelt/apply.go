package seatbelt

import "github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"

// Apply confines the whole calling process, irreversibly, and checks that it is
// now confined. It fails on any system but macOS, and in a process that
// already has another profile.
func Apply(profile string) error { return libsandbox.Confine(libsandbox.System{}, profile) }
