// Package channel exchanges one JSON request and one response over a unix socket
// that nd7 run listens on. Clients are untrusted, so the size of a request, its
// duration and the number of concurrent clients are all limited.
package channel

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/accept"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// Limits on a channel.
const (
	MaxSize  = 1 << 20
	Timeout  = 3 * time.Second
	maxPeers = 32
)

// withAddress calls use with a name for the socket that fits in a socket address.
func withAddress[T any](path string, use func(*net.UnixAddr) (T, error)) (T, error) {
	const longest = 103
	if len(path) > longest && runtime.GOOS == "linux" {
		if dir, err := os.Open(filepath.Dir(path)); err == nil {
			defer dir.Close()
			path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
		}
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}

// Listen opens a socket in a session's directory, with which it is removed.
func Listen(path string) (net.Listener, error) {
	l, err := withAddress(path, func(a *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", a) })
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	return l, nil
}

// Serve handles requests until the result is closed. handle gets the client's
// pid.
func Serve[Request, Response any](path string, handle func(pid int, request Request) Response) (io.Closer, error) {
	l, err := Listen(path)
	if err != nil {
		return nil, err
	}
	go make(accept.Slots, maxPeers).Serve(l, func(conn net.Conn) {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(Timeout))
		var request Request
		pid := Peer(conn)
		if err := json.NewDecoder(io.LimitReader(conn, MaxSize)).Decode(&request); err != nil {
			return
		}
		response := handle(pid, request)
		_ = conn.SetDeadline(time.Now().Add(Timeout))
		_ = json.NewEncoder(conn).Encode(response) // The client may have disconnected.
	})
	return l, nil
}

// Peer returns the pid of a unix socket's client, or 0.
func Peer(conn net.Conn) (pid int) {
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid, _ = proc.Peer(int(fd)) }) // On failure the pid is 0.
	}
	return pid
}

// CallWithin sends a request, and waits at most limit for the response.
func CallWithin[Response, Request any](limit time.Duration, path string, request Request) (response Response, err error) {
	conn, err := withAddress(path, func(a *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, a) })
	if err != nil {
		return response, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(limit))
	err = json.NewEncoder(conn).Encode(request)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, MaxSize)).Decode(&response)
	}
	return response, err
}
