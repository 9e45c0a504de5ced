// Package channel is one question and one answer, in JSON, over a unix socket
// that nd7 run listens on. The server takes nothing on trust: each question is
// bounded in size and time, and so is their number.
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

// Serve answers questions until the result is closed. answer gets the asker's pid.
func Serve[Q, A any](path string, answer func(pid int, question Q) A) (io.Closer, error) {
	l, err := withAddress(path, func(a *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", a) })
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // its directory goes with the session
	go make(accept.Slots, maxPeers).Serve(l, func(conn net.Conn) {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(Timeout))
		var question Q
		if pid := peer(conn.(*net.UnixConn)); json.NewDecoder(io.LimitReader(conn, MaxSize)).Decode(&question) == nil {
			_ = json.NewEncoder(conn).Encode(answer(pid, question)) // the asker may have left
		}
	})
	return l, nil
}

func peer(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid, _ = proc.Peer(int(fd)) }) // 0 is nobody
	}
	return pid
}

// Ask puts a question.
func Ask[A, Q any](path string, question Q) (answer A, err error) {
	conn, err := withAddress(path, func(a *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, a) })
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	err = json.NewEncoder(conn).Encode(question)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, MaxSize)).Decode(&answer)
	}
	return answer, err
}
