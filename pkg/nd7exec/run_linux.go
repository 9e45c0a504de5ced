package nd7exec

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/standin"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
)

// run runs the command. On Linux nd7-exec has no privilege: it stays confined,
// and sends the command to the broker.
func run(command string) error {
	if seam.Get().MacRoot != "" {
		return runSeatbelt(command)
	}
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

// standInDelay spares the shortest commands a fork. No agent stops a command that soon.
const standInDelay = 5 * time.Millisecond

// runInBroker has the broker run the command, and exits with its status. This
// process stands in for the command's process group: it forwards signals, and if
// it dies, the broker sees the socket close and kills the group.
func runInBroker(broker *wire.Conn, command string) error {
	launch, err := wire.InheritedLaunch()
	if err != nil {
		return err
	}
	launch.Args = []string{strings.Clone(command)}
	clearArguments()
	if err := broker.Send(launch.Message()); err != nil {
		return fmt.Errorf("cannot send the command: %w", err)
	}
	signals := sig.Catch()
	time.AfterFunc(standInDelay, func() {
		if standInForDescendants(broker) != nil {
			_ = broker.Close() // A command that could not be stopped whole must not go on.
		}
	})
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
		if reply.Number(1) == 1 { // If this fails, the broker kills what is left of the group.
			_ = standin.Start(int(broker.Fd()), standin.SameGroup)
		}
		status := syscall.WaitStatus(reply.Number(0))
		if status.Signaled() {
			_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // A core dump would be of nd7-exec and not of the command.
			sig.Raise(status.Signal())
		}
		os.Exit(sig.ExitCode(status))
	}
	return errors.New(reply.Text(1))
}

// clearArguments takes the command out of this process's command line, where pgrep -f would find it a second time.
func clearArguments() {
	for _, arg := range os.Args[1:] {
		clear(unsafe.Slice(unsafe.StringData(arg), len(arg)))
	}
}

// standInForDescendants gives this process a child outside its group, for a caller that signals each descendant.
func standInForDescendants(broker *wire.Conn) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	_ = broker.Send(wire.Message{Verb: wire.StandIn, FDs: pair[:1]}) // The command may have ended already.
	return standin.Start(pair[1], standin.OwnGroup)
}
