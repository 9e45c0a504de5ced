//go:build !linux

package landlock

import "errors"

// Version returns the kernel's ABI, or why nd7 cannot use it.
func Version() (ABI, error) { return 0, errors.ErrUnsupported }
