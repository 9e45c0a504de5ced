//go:build !darwin

package libsandbox

import "errors"

var errNotMacOS = errors.New("only macOS has Seatbelt")

// Init refuses.
func (System) Init(string) error { return errNotMacOS }

// Confined refuses.
func (System) Confined() (bool, error) { return false, errNotMacOS }
