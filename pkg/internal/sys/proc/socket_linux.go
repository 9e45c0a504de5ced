package proc

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// ClientEnviron returns the environment with which the owner of a TCP connection's client end
// was started. It looks among this process's descendants, and returns nil if it finds none.
func ClientEnviron(client, server netip.AddrPort) []string {
	var pids []string
	for _, p := range Tree(os.Getpid()) {
		if p.PID != os.Getpid() {
			pids = append(pids, strconv.Itoa(p.PID))
		}
	}
	link := ""
	for _, pid := range slices.Backward(pids) { // The last is in the session's network namespace.
		link = socketLink(pid, client, server)
		if link != "" {
			break
		}
	}
	for _, pid := range slices.Backward(pids) {
		if slices.Contains(openFiles(pid), link) {
			data, _ := os.ReadFile("/proc/" + pid + "/environ")
			return strings.Split(string(data), "\x00")
		}
	}
	return nil
}

// openFiles returns what a process's descriptors lead to.
func openFiles(pid string) (links []string) {
	dir := "/proc/" + pid + "/fd/"
	fds, _ := os.ReadDir(dir)
	for _, fd := range fds {
		if link, err := os.Readlink(dir + fd.Name()); err == nil {
			links = append(links, link)
		}
	}
	return links
}

// socket is a line of /proc/PID/net/tcp. Its addresses are in hexadecimal, and link is as /proc/PID/fd shows it.
type socket struct{ local, remote, state, link string }

// sockets returns the TCP sockets in a process's network namespace.
func sockets(pid string) (all []socket) {
	const localField, remoteField, stateField, inodeField = 1, 2, 3, 9
	for _, table := range []string{"tcp", "tcp6"} {
		data, _ := os.ReadFile("/proc/" + pid + "/net/" + table)
		for line := range strings.Lines(string(data)) {
			if f := strings.Fields(line); len(f) > inodeField {
				all = append(all, socket{f[localField], f[remoteField], f[stateField], "socket:[" + f[inodeField] + "]"})
			}
		}
	}
	return all
}

// socketLink returns the link of a socket in a process's network namespace, or "".
func socketLink(pid string, local, remote netip.AddrPort) string {
	// The last word of an address is enough, and is the same for an IPv4 address in either table.
	suffix := func(a netip.AddrPort) string {
		bytes := a.Addr().As16()
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(bytes[12:]), a.Port())
	}
	for _, s := range sockets(pid) {
		if strings.HasSuffix(s.local, suffix(local)) && strings.HasSuffix(s.remote, suffix(remote)) {
			return s.link
		}
	}
	return ""
}

// Listening returns the TCP ports on which the processes listen. They must share a network namespace.
func (j Job) Listening() (ports []uint16) {
	const listening = "0A"
	var all []socket
	var links []string
	for _, p := range j {
		if all == nil { // A process that has ended shows none.
			all = sockets(strconv.Itoa(p.PID))
		}
		links = append(links, openFiles(strconv.Itoa(p.PID))...)
	}
	for _, s := range all {
		_, hex, _ := strings.Cut(s.local, ":")
		if port, err := strconv.ParseUint(hex, 16, 16); err == nil && s.state == listening && slices.Contains(links, s.link) {
			ports = append(ports, uint16(port))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
