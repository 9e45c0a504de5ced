package nd7exec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// endpoint is how a process reaches its session. Under the floor it has the
// broker's socket, and in a reduced session a key. Inside a command it has only
// a marker file, which names the shell.
type endpoint struct{ socket, key, marker string }

func findEndpoint() (endpoint, error) {
	info, err := os.Lstat(wire.ExitPath)
	switch {
	case err == nil && info.Mode().IsRegular():
		return endpoint{marker: wire.ExitPath}, nil
	case err == nil && info.Mode().Type() == fs.ModeSocket:
		return endpoint{socket: wire.ExitPath}, nil
	}
	dir := reducedSession()
	if dir == "" {
		return endpoint{}, errNoSession
	}
	key, err := os.ReadFile(dir + "/" + wire.KeyName)
	if errors.Is(err, fs.ErrPermission) {
		return endpoint{marker: dir + "/" + wire.MarkerName}, nil
	}
	return endpoint{socket: dir + "/" + wire.SocketName, key: string(key)}, err
}

// reducedSession returns the directory that a broker above this process names, or
// "". An ancestor that poses as one gains nothing: this process has no privilege.
func reducedSession() string {
	for info, err := range proc.Table(proc.Lookup).Ancestry(os.Getppid()) {
		args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.PID))
		if dir, ok := strings.CutPrefix(string(args), wire.BrokerName+"\x00"); ok && err == nil {
			return strings.TrimSuffix(dir, "\x00")
		}
	}
	return ""
}

// Inside reports whether this process belongs to a session.
func Inside() bool {
	_, err := findEndpoint()
	return !errors.Is(err, errNoSession)
}

// dial connects by way of /proc/self/fd, because the path may be too long for a
// socket address.
func dial(address string) (*wire.Conn, error) {
	file, err := unix.Open(address, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(file)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: fmt.Sprint("/proc/self/fd/", file)}); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return wire.NewConn(fd), nil
}
