package nd7exec

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
)

// run runs the command. On Linux nd7-exec has no privilege: it stays confined,
// and sends the command to the broker.
func run(command string) error {
	found, err := findEndpoint()
	if err != nil {
		return err
	}
	if found.marker != "" {
		shell, err := os.ReadFile(found.marker)
		if err != nil {
			return err
		}
		return execShell(string(shell), command)
	}
	broker, err := dial(found.socket)
	if err == nil && found.key != "" {
		err = broker.Send(wire.Message{Verb: wire.Key, Fields: []string{found.key}})
	}
	if err != nil {
		return fmt.Errorf("cannot reach the session's broker: %w", err)
	}
	return runInBroker(broker, command)
}

// runInBroker has the broker run the command, forwards signals to it, and exits
// with its status. If this process dies, the broker sees the socket close and
// kills the command.
func runInBroker(broker *wire.Conn, command string) error {
	launch, err := wire.InheritedLaunch()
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
			_ = broker.Send(wire.Numbers(wire.Signal, int(s.(syscall.Signal)))) // Receive fails if the broker has exited.
		}
	}()
	reply, err := broker.Receive()
	if err != nil {
		return errors.New("the session has ended")
	}
	if reply.Verb == wire.Status {
		status := syscall.WaitStatus(reply.Number(0))
		if status.Signaled() {
			_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // A core dump would be of nd7-exec and not of the command.
			sig.Raise(status.Signal())
		}
		os.Exit(sig.ExitCode(status))
	}
	return errors.New(reply.Text(1))
}
