// Package libsandbox calls Seatbelt in macOS's libSystem, without cgo. It
// stands apart from the renderer so that nd7-exec links nothing else.
package libsandbox

import (
	"errors"
	"fmt"
)

// Kernel is Seatbelt's two calls.
type Kernel interface {
	// Init applies a profile, in SBPL, to the calling process.
	Init(profile string) error
	// Confined reports whether the calling process has a profile.
	Confined() (bool, error)
}

// System is the running system's Kernel.
type System struct{}

// Confine applies a profile, and believes it only once the kernel confirms it.
func Confine(k Kernel, profile string) error {
	if err := k.Init(profile); err != nil {
		return fmt.Errorf("cannot apply the sandbox profile: %w", err)
	}
	confined, err := k.Confined()
	if err != nil {
		return err
	}
	if !confined {
		return errors.New("the sandbox profile was accepted, but the process is not confined")
	}
	return nil
}
