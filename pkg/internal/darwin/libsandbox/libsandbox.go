// Package libsandbox calls Seatbelt in macOS's libSystem, without cgo. It
// is separate from the renderer so that nd7-exec links nothing else.
package libsandbox

import (
	"errors"
	"fmt"
)

// Kernel is the part of the Seatbelt API that nd7 uses.
type Kernel interface {
	// Init applies a profile, in SBPL, to the calling process.
	Init(profile string) error
	// Confined reports whether the calling process has a profile.
	Confined() (bool, error)
}

// System is the running system's Kernel.
type System struct{}

// Confine applies a profile, and then checks with the kernel that the process is
// confined.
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
