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

// run has no privilege on Linux: it stays confined, and only asks the broker.
func run(command string) error {
	found, err := find()
	if err != nil {
		return err
	}
	if found.marker != "" {
		shell, err := os.ReadFile(found.marker)
		if err != nil {
			return err
		}
		return becomeShell(string(shell), command)
	}
	broker, err := dial(found.socket)
	if err == nil && found.key != "" {
		err = broker.Send(wire.Message{Verb: wire.Key, Fields: []string{found.key}})
	}
	if err != nil {
		return fmt.Errorf("cannot reach the session's broker: %w", err)
	}
	return ask(broker, command)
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
