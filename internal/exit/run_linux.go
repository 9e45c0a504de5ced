package exit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/internal/sig"
	"github.com/nd7-dev/nd7/internal/wire"
)

// run has no privilege on Linux: it stays confined, and only asks the broker.
func run(command string) error {
	info, err := os.Lstat(wire.ExitPath)
	switch {
	case err != nil:
		return errNoSession
	case info.Mode().IsRegular():
		shell, err := os.ReadFile(wire.ExitPath) // the marker holds the shell's path
		if err != nil {
			return err
		}
		return becomeShell(string(shell), command)
	case info.Mode().Type() == fs.ModeSocket:
		fd, err := dial(wire.ExitPath)
		if err != nil {
			return fmt.Errorf("cannot reach the session's broker: %w", err)
		}
		return ask(wire.NewConn(fd), command)
	}
	return errNoSession
}

// Inside reports whether this process belongs to a session.
func Inside() bool {
	_, err := os.Lstat(wire.ExitPath)
	return err == nil
}

func dial(address string) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: address}); err != nil {
		_ = unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

// ask has the broker run the command, and stands in for it until it ends. If
// this process dies, the broker sees the socket close and kills the command.
func ask(broker *wire.Conn, command string) error {
	launch, err := wire.Here()
	if err != nil {
		return err
	}
	launch.Args = []string{command}
	if err := broker.Send(launch.Message()); err != nil {
		return fmt.Errorf("cannot send the command: %w", err)
	}
	signals := sig.Catch()
	go func() {
		for s := range signals {
			_ = broker.Send(wire.Numbers(wire.Signal, int(s.(syscall.Signal)))) // Receive reports a lost broker
		}
	}()
	reply, err := broker.Receive()
	if err != nil {
		return errors.New("the session has ended")
	}
	if reply.Verb == wire.Status {
		status := syscall.WaitStatus(reply.Number(0))
		if status.Signaled() {
			_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // the core would be ours, not the command's
			sig.Raise(status.Signal())
		}
		os.Exit(sig.ExitCode(status))
	}
	return errors.New(reply.Text(1))
}
