package spelling

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

//go:cgo_import_dynamic libc_getattrlist getattrlist "/usr/lib/libSystem.B.dylib"

// getattrlistAddr is the address of the trampoline, set in trampoline_darwin.s.
var getattrlistAddr uintptr

//go:linkname syscall6 syscall.syscall6
//go:uintptrescapes
func syscall6(fn, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, err syscall.Errno)

// System asks getattrlist, as realpath(3) does. That reads only what lstat does, whereas F_GETPATH
// needs the file open, which can wait on a FIFO, start a download or bring a privacy prompt.
var System Volume = func(path string) string {
	text, err := unix.BytePtrFromString(path)
	if err != nil {
		return ""
	}
	request := unix.Attrlist{Bitmapcount: unix.ATTR_BIT_MAP_COUNT, Commonattr: unix.ATTR_CMN_NAME}
	// The only attribute's data follows the answer's length and its own attrreference_t.
	var answer struct {
		_    [3]uint32
		name [unix.PathMax]byte
	}
	_, _, errno := syscall6(getattrlistAddr, uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(&request)), uintptr(unsafe.Pointer(&answer)), unsafe.Sizeof(answer), unix.FSOPT_NOFOLLOW, 0)
	if errno != 0 {
		return ""
	}
	return unix.ByteSliceToString(answer.name[:])
}
