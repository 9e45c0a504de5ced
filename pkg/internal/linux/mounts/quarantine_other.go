//go:build !linux

package mounts

import "errors"

// QuarantineExisting moves nothing on other systems, and reports each path as a failure.
func QuarantineExisting(paths []string, report func(path string, err error)) {
	for _, name := range paths {
		report(name, errors.ErrUnsupported)
	}
}
