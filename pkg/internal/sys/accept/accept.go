// Package accept serves a listener's clients, a bounded number at a time.
package accept

import (
	"errors"
	"net"
	"time"
)

// Slots is a semaphore that limits the concurrent clients of one or more
// listeners.
type Slots chan struct{}

// Serve runs handle for each client until the listener is closed. At the
// limit, others wait in the kernel's queue.
func (s Slots) Serve(l net.Listener, handle func(net.Conn)) {
	for {
		client, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Descriptors have run out, until a connection ends.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		s <- struct{}{}
		go func() {
			defer func() { <-s }()
			handle(client)
		}()
	}
}
