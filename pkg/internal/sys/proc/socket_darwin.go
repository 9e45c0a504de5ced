package proc

import "net/netip"

// ClientEnviron finds nothing, since only a session with a network namespace needs it.
func ClientEnviron(_, _ netip.AddrPort) []string { return nil }

// Listening finds no port, since a Mac's session has no loopback of its own that would need opening.
func (Job) Listening() []uint16 { return nil }
