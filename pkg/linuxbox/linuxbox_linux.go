package linuxbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/broker"
	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Errors that callers can test for with errors.Is.
var (
	// ErrNoNamespaces means that this machine does not let the user make or use a user namespace.
	ErrNoNamespaces = errors.New("user namespaces are not available")
	// ErrCannotRun and ErrNotFound mean that the sandbox was set up, but the program's exec failed.
	ErrCannotRun = errors.New("the program cannot run")
	ErrNotFound  = errors.New("the program was not found")
)

var errKilled = errors.New("the session's broker was killed, and the session with it")

// Init must be the first call in main. In the broker it does not return.
func Init() {
	if len(os.Args) > 0 && os.Args[0] == wire.BrokerName {
		broker.Main()
	}
}

// Config describes a sandbox.
type Config struct {
	// Store and Record are the session. The broker reads the record again for each command.
	Store  session.Store
	Record *session.Record
	// Aliases maps a path to the file that is bind-mounted there. Both must exist
	// and be writable.
	Aliases map[string]string
	// HomeDirs are the user's home and XDG directories. There, a read-only
	// directory above a hidden path is shown as a list of its other entries, so
	// that the path stays hidden even while it is being replaced from outside.
	HomeDirs []string
	// Unwanted lists files that do not exist, and that a mount therefore cannot
	// protect. Each is renamed as soon as it appears. OnUnwanted is called with
	// its new path, or with its original path and an error.
	Unwanted   []string
	OnUnwanted func(path string, err error)
	// OnCommand gets the start of each command that takes the exit. OnExec, if
	// the policy has Record, gets the real path of each program that is about to
	// run, then those of its interpreters. Start and Wait call these three, and any may be nil.
	OnCommand func(text string)
	OnExec    func(chain []string)
	// OnCommandEnd is like OnCommand, for a command that has ended.
	OnCommandEnd func(text string)
	// OnProgress is called at the same times as OnCommand and OnCommandEnd, and is told more.
	OnProgress func(Command)
	// OnMoved gets all the moves of hidden files whenever they change, for the Moves of the record's
	// policy. The broker covers the new paths before it reports them. Start and Wait call it, and it may be nil.
	OnMoved func([]policy.Move)
	// OnBoundary, unless it is nil, is called by Wait before such a command starts and
	// before its caller learns that it has ended, and the command waits for it. It is
	// called only if the record, or one of the files that it last returned, has changed.
	OnBoundary func() (files []string)
	// Terminal, unless it is nil, is a pseudo-terminal that becomes the session's
	// controlling terminal. The program gets it as its standard input, and in
	// place of each descriptor of the caller's own controlling terminal.
	Terminal *os.File
	// Broker, unless it is nil, is used in place of a new one. The policy must not be Reduced.
	Broker *Broker
}

// Command is a command that has taken the exit.
type Command struct {
	// Number is the same at its start and at its end.
	Number int
	// Text and Dir are what its caller has sent.
	Text, Dir string
	// Began is no later than the ctime of any file that it changes.
	Began time.Time
	Ended bool
	// Status is its shell's, once it has ended.
	Status syscall.WaitStatus
}

// Broker is a broker in new namespaces that belongs to no session yet.
type Broker struct {
	started func() (*Sandbox, error)
}

// StartBroker starts one in the background. That takes milliseconds, in which the caller can build its policy.
func StartBroker() *Broker {
	started := sync.OnceValues(func() (*Sandbox, error) { return start(broker.Config{}) })
	go func() { _, _ = started() }()
	return &Broker{started}
}

// Close ends the broker, as [Sandbox.Close] does.
func (b *Broker) Close() {
	if s, err := b.started(); err == nil {
		s.Close()
	}
}

// Sandbox is a running broker.
type Sandbox struct {
	config  Config
	abi     landlock.ABI
	reduced bool
	broker  *os.Process
	control *wire.Conn
	calls   *wire.Conn
	callsMu sync.Mutex
	// ended is true once the broker has reported that it killed every other
	// process.
	ended, closed bool
	// continued counts the SIGCONTs sent, so that Wait can skip a stop from which
	// the program has already been continued.
	continued atomic.Int64
}

// Probe returns the kernel's Landlock ABI, after trying namespaces with a real mount.
func Probe() (abi int, err error) {
	v, err := landlock.Version()
	if err != nil {
		return 0, err
	}
	s, err := open(broker.Config{ABI: v}, nil)
	if err == nil {
		s.Close()
	}
	return int(v), err
}

// New starts a session's broker, in namespaces unless the policy is Reduced.
// Nothing runs until Start.
//
// It fails with [ErrWritableStore] if the record's policy lets the session
// change c.Store. Grants that are added later are not checked: a Seal rule on
// the store keeps any of them from opening it.
func New(c Config) (*Sandbox, error) {
	storeDir, err := checkStore(c.Store.Dir, &c.Record.Policy)
	if err != nil {
		return nil, err
	}
	abi, err := landlock.Version()
	if err != nil {
		return nil, err
	}
	s, err := open(broker.Config{SessionsDir: storeDir, PID: c.Record.PID, ABI: abi, Reduced: c.Record.Policy.Reduced, Workspace: c.Record.Policy.Workspace, Aliases: c.Aliases, HomeDirs: c.HomeDirs, Quarantine: c.Unwanted, Boundaries: c.OnBoundary != nil, Terminal: c.Terminal != nil}, c.Broker)
	if err == nil {
		s.config = c
	}
	return s, err
}

// open sets a broker up. It starts one unless early is there.
func open(c broker.Config, early *Broker) (s *Sandbox, err error) {
	setup, err := json.Marshal(c)
	switch {
	case err != nil:
	case early == nil:
		s, err = start(c)
	case c.Reduced:
		err = errors.New("a reduced session cannot use a broker in namespaces")
	default:
		s, err = early.started()
	}
	if err != nil {
		return nil, err
	}
	s.abi = c.ABI
	if err := s.request(wire.Message{Verb: wire.Setup, Fields: []string{string(setup)}}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func start(c broker.Config) (_ *Sandbox, err error) {
	s := &Sandbox{reduced: c.Reduced}
	var control, calls *os.File
	s.control, control, err = socketPair()
	if err == nil {
		s.calls, calls, err = socketPair()
	}
	attr := os.ProcAttr{Dir: "/", Env: []string{}, Files: brokerFiles(control, calls)}
	if err == nil && c.Reduced {
		s.broker, err = startReduced(c, attr)
	} else if err == nil {
		s.broker, err = startInNamespaces(attr)
	}
	_ = control.Close()
	_ = calls.Close()
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func socketPair() (ours *wire.Conn, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return wire.NewConn(pair[0]), os.NewFile(uintptr(pair[1]), "socket"), nil
}

// ABI returns the kernel's Landlock ABI.
func (s *Sandbox) ABI() int { return int(s.abi) }

// Program is what Start runs.
type Program struct {
	Path      string
	Args, Env []string
	// Dir is the working directory. Empty means the caller's.
	Dir string
	// Files are its first descriptors. Nil means all that the caller inherited.
	Files []*os.File
}

// Start runs the program under the floor. Without Config.Terminal it is in the caller's process group.
func (s *Sandbox) Start(p Program) error {
	launch, err := wire.InheritedLaunch()
	if err != nil {
		return err
	}
	launch.Path, launch.Args, launch.Env = p.Path, p.Args, p.Env
	if p.Dir != "" {
		launch.Dir = p.Dir
	}
	if p.Files != nil {
		clear(launch.Files)
		for i, f := range p.Files {
			launch.Files[i] = int(f.Fd())
		}
	}
	defer runtime.KeepAlive(p.Files)
	if terminal := s.config.Terminal; terminal != nil {
		for target, fd := range launch.Files {
			if _, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil {
				launch.Files[target] = int(terminal.Fd())
			}
		}
		launch.Files[unix.Stdin] = int(terminal.Fd())
	}
	return s.request(launch.Message())
}

// Terminate ends the program with SIGTERM, or with SIGKILL if that takes too long,
// and keeps the sandbox. Once Wait has returned, Start can run another program
// under the floor that the record has by then. Its descendants and the running
// commands end with it. Daemons keep running, unless all is true.
func (s *Sandbox) Terminate(all bool) error {
	if all {
		return s.control.Send(wire.Numbers(wire.Terminate, wire.EndAll))
	}
	return s.control.Send(wire.Numbers(wire.Terminate, wire.EndProgram))
}

// End is Terminate with all, and ends the sandbox too, as if the program had exited by itself.
func (s *Sandbox) End() error { return s.control.Send(wire.Numbers(wire.Terminate, wire.EndSession)) }

// BrokerPID returns the pid of the broker, from which every process of the session descends.
func (s *Sandbox) BrokerPID() int { return s.broker.Pid }

// Busy reports whether a command is running, or anything that one has left behind. The broker is the parent of all those, and of the program.
func (s *Sandbox) Busy() bool { return len(proc.ChildrenOf(s.broker.Pid)) > 1 }

func (s *Sandbox) request(m wire.Message) error {
	if err := s.control.Send(m); err != nil {
		return fmt.Errorf("cannot reach the session's broker: %w", err)
	}
	_, err := s.receive()
	return err
}

// brokerError has the broker's message, and wraps the error that classifies it.
type brokerError struct {
	reason string
	kind   error
}

func (f brokerError) Error() string { return f.reason }
func (f brokerError) Unwrap() error { return f.kind }

// dispatchEvent passes an event to its callback, and reports whether m was an
// event.
func (s *Sandbox) dispatchEvent(m wire.Message) bool {
	if ended := m.Verb == wire.Ended; (ended || m.Verb == wire.Command) && s.config.OnProgress != nil {
		s.config.OnProgress(Command{Text: m.Text(0), Dir: m.Text(1), Number: m.Number(2), Began: time.UnixMicro(int64(m.Number(3))), Ended: ended, Status: syscall.WaitStatus(max(m.Number(4), 0))})
	}
	switch c := &s.config; {
	case m.Verb == wire.Boundary && c.OnBoundary != nil:
		_ = s.control.Send(wire.Message{Verb: wire.Boundary, Fields: c.OnBoundary()}) // The next Receive reports a broker that is gone.
	case m.Verb == wire.Command && c.OnCommand != nil:
		c.OnCommand(m.Text(0))
	case m.Verb == wire.Ended && c.OnCommandEnd != nil:
		c.OnCommandEnd(m.Text(0))
	case m.Verb == wire.Exec && c.OnExec != nil:
		c.OnExec(m.Fields)
	case m.Verb == wire.Quarantine && c.OnUnwanted != nil && m.Text(1) == "":
		c.OnUnwanted(m.Text(0), nil)
	case m.Verb == wire.Quarantine && c.OnUnwanted != nil:
		c.OnUnwanted(m.Text(0), errors.New(m.Text(1)))
	case m.Verb == wire.Moved && c.OnMoved != nil:
		var moves []policy.Move
		for i := 0; i+1 < len(m.Fields); i += 2 {
			moves = append(moves, policy.Move{From: m.Fields[i], To: m.Fields[i+1]})
		}
		c.OnMoved(moves)
	}
	return slices.Contains([]wire.Verb{wire.Command, wire.Ended, wire.Exec, wire.Quarantine, wire.Moved, wire.Boundary}, m.Verb)
}

func (s *Sandbox) receive() (wire.Message, error) {
	m, err := s.control.Receive()
	for s.dispatchEvent(m) {
		m, err = s.control.Receive()
	}
	switch {
	case err != nil:
		return m, errKilled
	case m.Verb != wire.Failed:
		return m, nil
	case m.Number(0) == broker.CodeNoNamespaces:
		return m, fmt.Errorf("%w: %w", ErrNoNamespaces, brokerError{m.Text(1), syscall.Errno(m.Number(2))})
	}
	return m, brokerError{m.Text(1), map[int]error{broker.CodeCannotRun: ErrCannotRun, broker.CodeNotFound: ErrNotFound}[m.Number(0)]}
}

// Sync returns once the running program has those of the record's live grants that are
// [policy.Policy.SessionWide], and none that was revoked. Without it, that takes a moment.
func (s *Sandbox) Sync() error {
	if s.reduced {
		return nil
	}
	_, err := s.call(wire.Message{Verb: wire.Sync})
	return err
}

// MountLayer mounts the layer over the paths of the policy's Layered rules, which Start would do otherwise.
// It returns those for which the kernel has refused an overlay, each with the reason. They have only the layer's own files.
func (s *Sandbox) MountLayer() (empty map[string]string, err error) {
	if s.reduced {
		return nil, nil
	}
	reply, err := s.call(wire.Message{Verb: wire.Layer})
	empty = map[string]string{}
	for i := 0; i+1 < len(reply.Fields); i += 2 {
		empty[reply.Fields[i]] = reply.Fields[i+1]
	}
	return empty, err
}

// call makes a request that can run beside Wait.
func (s *Sandbox) call(m wire.Message) (reply wire.Message, err error) {
	s.callsMu.Lock()
	defer s.callsMu.Unlock()
	err = s.calls.Send(m)
	if err == nil {
		reply, err = s.calls.Receive()
	}
	if err != nil && !errors.Is(err, wire.ErrTruncated) {
		err = errKilled
	}
	return reply, err
}

// Signal sends a signal to the program.
func (s *Sandbox) Signal(sig syscall.Signal) error {
	if sig == syscall.SIGCONT {
		s.continued.Add(1)
	}
	if s.reduced { // Without a PID namespace, the session can stop the broker.
		_ = s.broker.Signal(syscall.SIGCONT)
	}
	return s.control.Send(wire.Numbers(wire.Signal, int(sig)))
}

// Wait returns when the program stops or ends.
func (s *Sandbox) Wait() (syscall.WaitStatus, error) {
	for {
		m, err := s.receive()
		status := syscall.WaitStatus(m.Number(0))
		if m.Verb == wire.Terminated {
			return status, nil
		}
		s.ended = err == nil && !status.Stopped()
		if err != nil || s.ended || int64(m.Number(1)) == s.continued.Load() {
			return status, err
		}
	}
}

// Close ends every process of the session, and returns once they are gone.
func (s *Sandbox) Close() {
	for _, conn := range []*wire.Conn{s.control, s.calls} {
		if conn != nil {
			_ = conn.Close()
		}
	}
	process, alreadyClosed := s.broker, s.closed
	s.closed = true
	switch {
	case process == nil || alreadyClosed:
	case s.ended:
		go func() { _, _ = process.Wait() }()
	case s.reduced: // Without a PID namespace the broker must kill the others itself, so give it time.
		_ = process.Signal(syscall.SIGCONT)
		timer := time.AfterFunc(10*time.Second, func() { _ = process.Kill() })
		defer timer.Stop()
		_, _ = process.Wait()
	default:
		_ = process.Kill()
		_, _ = process.Wait()
	}
}
