//go:build !testseams

package seam

// Get returns no overrides, unless a unit test has set some.
func Get() Overrides { return set }
