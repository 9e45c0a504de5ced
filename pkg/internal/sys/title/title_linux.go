// Package title sets the command line that tmux and ps show for this process.
package title

import (
	"os"
	"strings"
	"unsafe"
)

// shown is the memory in which the kernel passed the arguments, and from which it reads /proc/PID/cmdline.
var shown []byte

// The strings of os.Args point into that memory. They are replaced by copies before main can keep any of them.
func init() {
	if len(os.Args) == 0 || os.Args[0] == "" {
		return
	}
	start := unsafe.StringData(os.Args[0])
	size := 0
	for i, arg := range os.Args {
		if arg != "" && unsafe.Pointer(unsafe.StringData(arg)) != unsafe.Add(unsafe.Pointer(start), size) {
			return // Another package has replaced the arguments.
		}
		size += len(arg) + 1
		os.Args[i] = strings.Clone(arg)
	}
	// The last NUL stays, or the kernel would read on into the environment.
	shown = unsafe.Slice(start, size-1)
}

// Set replaces the command line. It is cut at the length of the one that the process started with.
func Set(args ...string) {
	clear(shown)
	copy(shown, strings.Join(args, "\x00"))
}
