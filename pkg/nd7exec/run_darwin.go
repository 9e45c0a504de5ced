package nd7exec

import (
	"github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"
)

func run(command string) error { return runSeatbelt(command) }

// Inside reports whether this process is confined.
func Inside() bool {
	confined, _ := libsandbox.System{}.Confined()
	return confined
}
