package box

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/linuxbox"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Init must be the first call in main. Where nd7 has started itself again, it does not return.
func Init() {
	initSeatbelt()
	linuxbox.Init()
}

// Early is the part of a box that needs no policy.
type Early struct{ broker *linuxbox.Broker }

// StartEarly starts that part in the background.
func StartEarly(reduced bool) Early {
	if reduced {
		return Early{}
	}
	return Early{linuxbox.StartBroker()}
}

// Close ends it.
func (e Early) Close() {
	if e.broker != nil {
		e.broker.Close()
	}
}

// linuxBox is both Linux back ends.
type linuxBox struct {
	*linuxbox.Sandbox
	files []*os.File
	// program is the pid of the running program, as this process knows it.
	program atomic.Int64
	// stray is nil unless the processes of a session can outlive its broker.
	stray func(pid int) bool
}

func makeBrokerShared(store session.Store, r *session.Record) (outside, inside string, err error) {
	outside = filepath.Join(store.Path(r.PID), wire.SharedName)
	inside = wire.SharedDir
	if r.Policy.Reduced {
		inside = outside
	}
	return outside, inside, os.Mkdir(outside, 0o700)
}

func openBroker(c Config) (_ Box, err error) {
	b := &linuxBox{files: c.Files}
	if c.Record.Policy.Reduced && !c.SharesProcess {
		// A shell that execs nd7 leaves it its children, and they their orphans. None has the session's filter.
		inherited, own := proc.Children(), proc.SeccompFilterCount(os.Getpid())
		b.stray = func(pid int) bool { return proc.SeccompFilterCount(pid) > own && !slices.Contains(inherited, pid) }
		if err := proc.SetSubreaper(); err != nil {
			return nil, err
		}
	}
	var onProgress func(linuxbox.Command)
	if c.OnProgress != nil {
		onProgress = func(command linuxbox.Command) { c.OnProgress(Command(command)) }
	}
	b.Sandbox, err = linuxbox.New(linuxbox.Config{
		Broker: c.Early.broker, Store: c.Store, Record: c.Record, Terminal: c.Terminal, Aliases: c.Aliases, HomeDirs: c.HomeDirs,
		OnProgress: onProgress, OnExec: c.OnExec,
		OnMoved: c.OnMoved, OnBoundary: c.OnBoundary,
	})
	if errors.Is(err, linuxbox.ErrNoNamespaces) {
		return nil, NoNamespacesError{err}
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Start gives the program each path as the session knows it. The broker reads the rules for itself.
func (b *linuxBox) Start(r *session.Record, p Program) (int, error) {
	inside := r.Policy.Inside
	earlier := proc.ChildrenOf(b.BrokerPID())
	err := b.Sandbox.Start(linuxbox.Program{Path: inside(p.Path), Args: p.Args, Env: p.Env.MapPaths(inside), Dir: inside(p.Dir), Files: b.files})
	// No command can have started before the program.
	if started := slices.DeleteFunc(proc.ChildrenOf(b.BrokerPID()), func(pid int) bool { return slices.Contains(earlier, pid) }); len(started) > 0 {
		b.program.Store(int64(slices.Min(started)))
	}
	switch {
	case errors.Is(err, linuxbox.ErrNotFound):
		return CodeNotFound, err
	case errors.Is(err, linuxbox.ErrCannotRun):
		return CodeCannotRun, err
	default:
		return CodeFailed, err
	}
}

// Jobs tells them apart by their sessions, in the kernel's sense. The broker is the parent of the program, of each command's
// shell and of every orphan. Each shell leads a session, and the program has the broker's, unless it has made one too.
func (b *linuxBox) Jobs() (program proc.Job, commands []proc.Job) {
	all := proc.Tree(b.BrokerPID())
	roots := map[int][]int{}
	for _, p := range all {
		if session, err := unix.Getsid(p.PID); err == nil && p.Parent == b.BrokerPID() {
			roots[session] = append(roots[session], p.PID)
		}
	}
	brokers, err := unix.Getsid(b.BrokerPID())
	for session, pids := range roots {
		if session == brokers || session == int(b.program.Load()) || err != nil {
			program = append(program, all.Below(pids...)...)
		} else {
			commands = append(commands, all.Below(pids...))
		}
	}
	return program, commands
}

func (b *linuxBox) Close() {
	b.Sandbox.Close()
	if b.stray != nil {
		proc.KillChildren(b.stray)
	}
}
