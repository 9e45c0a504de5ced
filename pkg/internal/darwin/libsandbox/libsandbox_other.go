//go:build !darwin && !testseams

package libsandbox

import "errors"

var errNotMacOS = errors.New("only macOS has Seatbelt")

// Init always fails, because only macOS has Seatbelt.
func (System) Init(string) error { return errNotMacOS }

// Confined always fails, because only macOS has Seatbelt.
func (System) Confined() (bool, error) { return false, errNotMacOS }
