package box

import (
	"errors"

	"github.com/nd7-dev/nd7/pkg/session"
)

// Init must be the first call in main. Where nd7 has started itself again, it does not return.
func Init() { initSeatbelt() }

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
