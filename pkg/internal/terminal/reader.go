package terminal

import (
	"os"

	"github.com/muesli/cancelreader"
)

const controllingPath = "/dev/tty"

// controlling is the device /dev/tty, under that name.
type controlling struct{ *os.File }

func (controlling) Name() string { return controllingPath }

// named gives a file that was opened as /dev/tty that name again, as standard input is called /dev/stdin.
// macOS's kqueue cannot wait on the device, and cancelreader turns to select only for the name.
func named(f *os.File) cancelreader.File {
	opened, _ := f.Stat() // Without either status the two are not the same.
	device, _ := os.Stat(controllingPath)
	if os.SameFile(opened, device) {
		return controlling{f}
	}
	return f
}
