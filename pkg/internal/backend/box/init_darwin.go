package box

import (
	"errors"
	"os"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Init must be the first call in main. Where nd7 has started itself again, it does not return.
func Init() {
	if len(os.Args) == 0 {
		return
	}
	switch os.Args[0] {
	case profile.CompileName:
		os.Exit(profile.CompileMain(libsandbox.System{}, os.Stdin, os.Stdout))
	case monitorName:
		os.Exit(monitorMain())
	case floorName:
		os.Exit(enterFloor(libsandbox.System{}, syscall.Exec, os.Args[1:], ui.Printer{W: os.Stderr}))
	}
}

func openBroker(Config) (Box, error) { return nil, errors.ErrUnsupported }

func makeBrokerShared(session.Store, *session.Record) (outside, inside string, err error) {
	return "", "", errors.ErrUnsupported
}

// Early is the part of a box that needs no policy. Seatbelt has none.
type Early struct{}

// StartEarly does nothing.
func StartEarly(bool) Early { return Early{} }

// Close does nothing.
func (Early) Close() {}
