package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

// ReadsKeys reports whether a terminal delivers single keys rather than lines, as an interactive program has it do.
func ReadsKeys(f *os.File) (keys bool) {
	raw, err := f.SyscallConn()
	if err != nil {
		return false
	}
	// Control fails once the file is closed.
	_ = raw.Control(func(fd uintptr) {
		modes, err := unix.IoctlGetTermios(int(fd), getTermios)
		keys = err == nil && modes.Lflag&unix.ICANON == 0
	})
	return keys
}
