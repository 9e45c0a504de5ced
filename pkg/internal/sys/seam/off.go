//go:build !testseams

package seam

// Get returns no overrides.
func Get() Overrides { return Overrides{} }
