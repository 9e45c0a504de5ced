// Package broker is the first process of a Linux session. It starts the program
// under the floor, and each command that nd7-exec sends under the per-command
// policy of that moment.
//
// It is the one process in the session that has capabilities, and sees the
// user's files unmasked. All that reaches it from nd7-exec is untrusted.
package broker

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/seccomp"
	"github.com/nd7-dev/nd7/pkg/internal/linux/sockets"
	"github.com/nd7-dev/nd7/pkg/internal/linux/spawn"
	"github.com/nd7-dev/nd7/pkg/internal/linux/sysfiles"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// The broker is nd7 executed again as [wire.BrokerName], with these descriptors
// connected to its parent.
const (
	ControlFD = 3
	CallsFD   = 4
)

// Exit codes that a Failed message suggests.
const (
	CodeSetup     = 125
	CodeCannotRun = 126
	CodeNotFound  = 127
	// CodeNoNamespaces marks a failure of the first mounts in the new namespaces.
	CodeNoNamespaces = 1
)

// Config is the content of the Setup message. If PID is 0, the broker only tests
// that its namespaces work, and exits.
type Config struct {
	SessionsDir string
	PID         int
	ABI         landlock.ABI
	// Reduced means that the broker is in no namespace of its own.
	Reduced bool
	// Workspace is that of the session's policy.
	Workspace *policy.Workspace
	// Aliases maps a path to the file that is bind-mounted there.
	Aliases map[string]string
	// HomeDirs are the directories in which a hidden path must not depend on a mask staying in place.
	HomeDirs []string
	// Quarantine lists missing files that are renamed as soon as they appear.
	Quarantine []string
	// Boundaries means that nd7 run answers Boundary messages.
	Boundaries bool
	// Terminal means that the program's standard input is a pseudo-terminal, which becomes the session's controlling terminal.
	Terminal bool
}

type broker struct {
	Config
	control  *wire.Conn
	record   func() (*session.Record, error)
	stateDir string
	children *children
	commands *commands
	// started counts the commands.
	started  atomic.Int64
	boundary boundary
	// stopQuarantine stops watching for the files in Quarantine.
	stopQuarantine func()
	layers         mounts.Layers
	// The next two are set only in a session with namespaces.
	namespaces  *mountNamespaces
	hostSockets *sockets.Finder
	// originCovered is nil unless the broker has mounted a workspace.
	originCovered func() bool
	// mounted is true once namespaces is set.
	mounted atomic.Bool
	// refuseGroupSignals is true where neither Landlock nor a listener can keep kill(0) inside.
	refuseGroupSignals bool
	// key authenticates nd7-exec. It is set only in a reduced session.
	key string
}

// Main runs the broker, and does not return.
func Main() {
	// The session cannot end the broker with a signal: the kernel drops SIGKILL
	// to a namespace's first process, and the rest are caught here.
	signal.Notify(make(chan os.Signal, 1))
	b := &broker{control: wire.NewConn(ControlFD), commands: &commands{set: map[*command]bool{}}, stopQuarantine: func() {}}
	b.boundary.answers = make(chan []string, 1)
	b.children = newChildren(b.commands.sweep)
	status, err := b.run()
	if err != nil {
		b.fail(err)
	}
	if b.namespaces != nil { // The last checkpoint must know where each hidden file is.
		b.children.killOthers()
		b.namespaces.reportMoves()
	}
	b.exit(wire.Numbers(wire.Status, int(status)))
}

// exit kills every other process, and only then sends the last message. That way
// nd7 run need not wait for the kernel to tear the namespaces down, which is
// slow.
func (b *broker) exit(last wire.Message) {
	b.children.killAll()
	b.stopQuarantine()
	_ = os.Stderr.Close()
	_ = b.control.Send(last) // The parent notices the exit even if this fails.
	os.Exit(0)
}

type namespaceError struct{ error }

func (e namespaceError) Unwrap() error { return e.error }

func failure(err error) wire.Message {
	code := CodeSetup
	if exec, ok := errors.AsType[*spawn.ExecError](err); ok {
		code = CodeCannotRun
		if exec.Errno == unix.ENOENT {
			code = CodeNotFound
		}
	} else if _, ok := errors.AsType[namespaceError](err); ok {
		code = CodeNoNamespaces
	}
	m := wire.Numbers(wire.Failed, code)
	errno, _ := errors.AsType[syscall.Errno](err)
	m.Fields = append(m.Fields, err.Error(), strconv.Itoa(int(errno)))
	return m
}

func (b *broker) run() (syscall.WaitStatus, error) {
	setup, err := b.control.Receive()
	if err == nil {
		err = json.Unmarshal([]byte(setup.Text(0)), &b.Config)
	}
	if err != nil {
		return 0, err
	}
	store := session.Store{Dir: b.SessionsDir}
	b.stateDir = store.Path(b.PID)
	b.layers.StateDir = b.stateDir
	b.record = store.Follow(b.PID)
	if err := b.initNamespaces(); err != nil {
		return 0, err
	}
	if err := b.control.Send(wire.Message{Verb: wire.Ready}); err != nil || b.PID == 0 {
		return 0, err
	}
	b.mountLayer() // nd7 run is still busy, and the next read of the record is then quick too.
	request, err := b.control.Receive()
	if err != nil {
		return 0, err
	}
	if err := b.open(request); err != nil {
		return 0, err
	}
	return b.runPrograms(request)
}

// initNamespaces sets up the mounts and the network of the broker's new
// namespaces. A reduced session has none, so there it makes the broker a
// subreaper.
func (b *broker) initNamespaces() (err error) {
	if b.Reduced {
		return proc.SetSubreaper()
	}
	if b.PID != 0 {
		b.hostSockets, err = sockets.New(b.PID)
		if err != nil {
			return err
		}
	}
	if err := mounts.Isolate(); err != nil {
		return namespaceError{err}
	}
	if err := b.enterWorkspace(); err != nil {
		return err
	}
	if err := setUpNetwork(); err != nil {
		return err
	}
	if b.PID != 0 {
		if err := sysfiles.Cover(path.Join(b.stateDir, "sysfiles")); err != nil {
			return err
		}
	}
	go b.answerCalls(wire.NewConn(CallsFD))
	return nil
}

// answerCalls answers the requests that nd7 run makes while it waits for the program.
func (b *broker) answerCalls(parent *wire.Conn) {
	for {
		m, err := parent.Receive()
		if err != nil {
			return
		}
		reply := wire.Message{Verb: wire.Ready}
		switch {
		case m.Verb == wire.Socket:
			reply = newSocket(m)
		case m.Verb == wire.Layer:
			reply.Fields = b.mountLayer()
		case b.mounted.Load(): // Otherwise the first program will start with what the record has by then.
			b.namespaces.sync()
		}
		_ = parent.Send(reply) // The next Receive fails if the parent has exited.
		reply.Close()
	}
}

// mountLayer returns each cache that has no overlay, and why. The program's start reports any failure.
func (b *broker) mountLayer() (fields []string) {
	record, err := b.record()
	if err != nil {
		return nil
	}
	empty, _ := b.layers.Mount(&record.Policy)
	for cache, why := range empty {
		fields = append(fields, cache, why.Error())
	}
	return fields
}

// open does all that comes before the first program, which request describes.
func (b *broker) open(request wire.Message) error {
	launch, err := request.Launch()
	if err != nil {
		return err
	}
	if b.Terminal {
		if err := takeTerminal(launch.Files[unix.Stdin]); err != nil {
			return err
		}
	}
	record, err := b.record()
	if err != nil {
		return err
	}
	if err := b.prepare(record, request.FDs); err != nil {
		return err
	}
	if err := b.serve(); err != nil {
		return fmt.Errorf("cannot listen for nd7-exec: %w", err)
	}
	return nil
}

// prepare does the setup that is shared by all of the session's processes.
func (b *broker) prepare(record *session.Record, streams []int) (err error) {
	unix.Umask(0)
	setOOMScore("self", commandOOMScore)
	marker := path.Join(b.stateDir, wire.MarkerName)
	if err := errors.Join(os.MkdirAll(path.Dir(marker), 0o700), os.WriteFile(marker, []byte(record.Shell), 0o400)); err != nil {
		return err
	}
	if b.Reduced {
		b.key = rand.Text()
		err = os.WriteFile(path.Join(b.stateDir, wire.KeyName), []byte(b.key), 0o400)
	} else {
		err = b.prepareMounts(&record.Policy, streams)
	}
	if err != nil {
		return err
	}
	b.stopQuarantine = mounts.Quarantine(b.Quarantine, func(path string, err error) {
		if err != nil {
			b.notify(wire.Quarantine, path, err.Error())
		} else {
			b.notify(wire.Quarantine, path)
		}
	})
	// The filter carries no_new_privs from this thread to all the others.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := seccomp.Session(seccomp.Options{PortRules: b.Reduced}).Install(); err != nil {
		return err
	}
	return b.interceptCalls(record.Policy.Record)
}

func (b *broker) prepareMounts(p *policy.Policy, streams []int) error {
	// A nested namespace would have its own copy of the mounts, which the broker could not remount.
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return fmt.Errorf("cannot forbid nested user namespaces: %w", err)
	}
	host, err := mounts.NewHost(p, b.stateDir, streams)
	if err != nil {
		return err
	}
	b.namespaces = newMountNamespaces(b, host, p)
	b.mounted.Store(true)
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// notify sends an event to nd7 run. runPrograms notices if nd7 run has
// exited.
func (b *broker) notify(verb wire.Verb, fields ...string) {
	_ = b.control.Send(wire.Message{Verb: verb, Fields: fields})
}

// fail ends the session, because a guarantee can no longer be kept.
func (b *broker) fail(err error) { b.exit(failure(err)) }
