package libsandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

//go:cgo_import_dynamic libc_sandbox_init_with_parameters sandbox_init_with_parameters "/usr/lib/libSystem.B.dylib"
//go:cgo_import_dynamic libc_sandbox_free_error sandbox_free_error "/usr/lib/libSystem.B.dylib"
//go:cgo_import_dynamic libc_sandbox_check sandbox_check "/usr/lib/libSystem.B.dylib"

// The addresses of the trampolines, set in trampolines_darwin.s.
var initAddr, freeErrorAddr, checkAddr uintptr

//go:linkname syscall6 syscall.syscall6
func syscall6(fn, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, err syscall.Errno)

// call runs a C function that returns an int. The directive moves whatever the
// arguments point at to the heap, where it stays put and alive during the call.
//
//go:uintptrescapes
func call(fn, a1, a2, a3, a4 uintptr) (int32, syscall.Errno) {
	r, _, errno := syscall6(fn, a1, a2, a3, a4, 0, 0)
	return int32(r), errno
}

// Init calls sandbox_init_with_parameters.
func (System) Init(profile string) error {
	text, err := unix.BytePtrFromString(profile)
	if err != nil {
		return errors.New("the profile holds a NUL byte")
	}
	var (
		noParams [1]*byte // an empty, NULL-terminated list
		message  *byte
	)
	const sbplText = 0 // the flags for a profile given as text
	status, errno := call(initAddr, uintptr(unsafe.Pointer(text)), sbplText, uintptr(unsafe.Pointer(&noParams)), uintptr(unsafe.Pointer(&message)))
	if status == 0 {
		return nil
	}
	if message == nil {
		return fmt.Errorf("sandbox_init returned %d: %w", status, errno)
	}
	err = errors.New(unix.BytePtrToString(message))
	_, _ = call(freeErrorAddr, uintptr(unsafe.Pointer(message)), 0, 0, 0)
	return err
}

// Confined calls sandbox_check with no operation. The function is variadic,
// but reads no further argument when the filter type is 0.
func (System) Confined() (bool, error) {
	status, errno := call(checkAddr, uintptr(os.Getpid()), 0, 0, 0)
	switch status {
	case 0:
		return false, nil
	case 1:
		return true, nil
	default:
		return false, fmt.Errorf("sandbox_check returned %d: %w", status, errno)
	}
}
