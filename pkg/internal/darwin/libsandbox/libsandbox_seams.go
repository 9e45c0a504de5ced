//go:build !darwin && testseams

package libsandbox

var applied bool

// Init enforces nothing. It lets the tests run the rest of a Mac's session on Linux.
func (System) Init(string) error {
	applied = true
	return nil
}

// Confined reports whether this process has called Init.
func (System) Confined() (bool, error) { return applied, nil }
