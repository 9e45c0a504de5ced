package broker

import (
	"crypto/subtle"
	"errors"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	// requestTimeout is how long a caller has to send its command.
	requestTimeout = 10 * time.Second
	// maxPending bounds the callers that have not sent one yet. Others wait in the kernel's queue.
	maxPending = 256
	// maxReported is how many bytes of a command are sent to nd7 run. An agent may put pages of its own before the model's command.
	maxReported = 64 << 10
)

// serve starts accepting commands from nd7-exec.
func (b *broker) serve() error {
	// The directory's own path may be longer than a socket's name can be.
	dir, err := safefile.OpenPath(b.stateDir)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Bind(listener, &unix.SockaddrUnix{Name: path.Join(safefile.FDPath(dir), wire.SocketName)}), unix.Listen(listener, unix.SOMAXCONN)); err != nil {
		return err
	}
	go func() {
		pending := make(chan struct{}, maxPending)
		for {
			pending <- struct{}{}
			fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
			if err != nil { // Descriptors have run out, until a command ends.
				<-pending
				time.Sleep(10 * time.Millisecond)
				continue
			}
			go b.handle(wire.NewConn(fd), pending)
		}
	}()
	return nil
}

func (b *broker) handle(caller *wire.Conn, pending chan struct{}) {
	c, description, err := b.startCommand(caller)
	<-pending
	status := syscall.WaitStatus(CodeCannotRun << 8) // It is nd7-exec's own, if the command does not start.
	if description != nil {
		defer func() { b.notify(wire.Ended, append(description, strconv.Itoa(int(status)))...) }()
	}
	if err != nil {
		_ = caller.Send(failure(err)) // The caller may have disconnected.
		_ = caller.Close()
		return
	}
	b.commands.add(c)
	go c.follow(caller, c.fromGroup)
	status = <-c.shell.ended
	_, _ = b.crossBoundary() // The next command reports a damaged record.
	c.finish(status)
	b.commands.sweep()
}

// startCommand returns what it has told nd7 run of the command, even if that then fails to start.
func (b *broker) startCommand(caller *wire.Conn) (c *command, description []string, err error) {
	_ = caller.SetReadDeadline(time.Now().Add(requestTimeout))
	if b.Reduced {
		m, err := caller.Receive()
		m.Close()
		if err != nil || m.Verb != wire.Key || subtle.ConstantTimeCompare([]byte(m.Text(0)), []byte(b.key)) != 1 {
			return nil, nil, errors.New("only this session's floor can use its exit")
		}
	}
	request, err := caller.Receive()
	if err != nil {
		return nil, nil, err
	}
	defer request.Close()
	_ = caller.SetReadDeadline(time.Time{})
	launch, err := request.Launch()
	if err != nil {
		return nil, nil, err
	}
	began := safefile.Now()
	record, err := b.crossBoundary()
	if err != nil {
		return nil, nil, err
	}
	clip := func(text string) string { return strings.Clone(text[:min(len(text), maxReported)]) }
	description = []string{clip(launch.Args[0]), clip(launch.Dir), strconv.FormatInt(b.started.Add(1), 10), strconv.FormatInt(began.UnixMicro(), 10)}
	// This fails as soon as nd7 run has gone, before the broker has noticed and ended the session.
	if b.control.Send(wire.Message{Verb: wire.Command, Fields: description}) != nil {
		return nil, nil, errParentGone
	}
	// The caller chooses the command text, but the record chooses the shell.
	launch.Path, launch.Args = record.Shell, []string{record.Shell, "-c", launch.Args[0]}
	launch.Env = environ.Env(launch.Env).WithAll(record.Env)
	shell, err := b.start(&record.Policy, policy.Command, launch)
	return &command{shell: shell, group: caller, tree: environ.Env(launch.Env).Get(sig.TreeVariable) != ""}, description, err
}
