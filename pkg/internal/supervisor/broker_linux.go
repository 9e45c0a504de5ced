package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/linuxbox"
)

// Init must be the first call in main. Where nd7 has started itself again, it does not return.
func Init() { linuxbox.Init() }

// linuxBox is both Linux back ends.
type linuxBox struct {
	*linuxbox.Sandbox
	run *run
	dir agent.SharedDir
	// stray is nil unless the processes of a session can outlive its broker.
	stray func(pid int) bool
}

func (r *run) newBroker() (sandbox, error) {
	shared := filepath.Join(r.Host.Store.Path(r.record.PID), wire.SharedName)
	if err := os.Mkdir(shared, 0o700); err != nil {
		return nil, err
	}
	b := &linuxBox{run: r, dir: agent.SharedDir{Outside: shared, Inside: wire.SharedDir}}
	if r.backend.Mounts {
		return b, nil
	}
	b.dir.Inside = shared
	return b, b.prepareReduced()
}

func (b *linuxBox) open() (err error) {
	r := b.run
	c := linuxbox.Config{
		Store: r.Host.Store, Record: r.record, Aliases: r.launch.Aliases, HomeDirs: r.Host.HomeDirs(), Unwanted: r.missing, OnUnwanted: r.onQuarantine,
		OnExec: func(chain []string) {
			r.recorder.Started(slices.DeleteFunc(chain, func(program string) bool { return slices.Contains(r.launch.Programs, program) })...)
		},
	}
	if r.relay != nil {
		c.Terminal = r.relay.PTY
	}
	if !r.launch.Hooked { // An agent's hook reports each command, without the script that the agent wraps it in.
		c.OnCommand = func(text string) {
			r.recorder.Command(auditlog.ND7, r.unwrap(text))
			r.checkpoints.observe(agent.Request{Event: agent.BeforeCommand})
		}
		c.OnCommandEnd = func(text string) { r.checkpoints.observe(agent.Request{Event: agent.AfterTool, Text: r.unwrap(text)}) }
	}
	b.Sandbox, err = linuxbox.New(c)
	if errors.Is(err, linuxbox.ErrNoNamespaces) {
		reduced := shellword.Join(slices.Concat([]string{"nd7", "run", "--reduced"}, r.Flags, r.Args)...)
		return ui.Notef("%v; either allow them, or run with weaker isolation", err).Hint(r.Host.Installed.NamespacesCommand(err), reduced)
	}
	return err
}

// unwrap takes off what the agent has put around a command.
func (r *run) unwrap(script string) string {
	if r.launch.Unwrap == nil {
		return script
	}
	return r.launch.Unwrap(script)
}

// prepareReduced makes the temporary directory, and has nd7 run end what a killed broker leaves.
func (b *linuxBox) prepareReduced() error {
	r := b.run
	if !r.Trial { // nd7 doctor has other children
		// A shell that execs nd7 leaves it its children, and they their orphans. None has the session's filter.
		inherited, own := proc.Children(), proc.SeccompFilterCount(os.Getpid())
		b.stray = func(pid int) bool { return proc.SeccompFilterCount(pid) > own && !slices.Contains(inherited, pid) }
		if err := proc.SetSubreaper(); err != nil {
			return err
		}
	}
	if err := os.Mkdir(r.Temp, 0o700); err != nil {
		return err
	}
	return r.setScratch(r.Temp)
}

func (b *linuxBox) shared() agent.SharedDir { return b.dir }

func (b *linuxBox) scratch() string { return "" }

func (b *linuxBox) finish() error { return nil }

func (b *linuxBox) start() (int, error) {
	r := b.run
	err := b.Start(linuxbox.Program{Path: r.program.path, Args: r.program.args, Env: r.Env, Dir: r.Host.Dir, Files: r.Files})
	switch {
	case errors.Is(err, linuxbox.ErrNotFound):
		return CodeNotFound, err
	case errors.Is(err, linuxbox.ErrCannotRun):
		return CodeCannotRun, err
	default:
		return CodeFailed, err
	}
}

func (b *linuxBox) terminate(all bool) error { return b.Terminate(all) }

func (b *linuxBox) close() {
	b.Close()
	if b.stray != nil {
		proc.KillChildren(b.stray)
	}
	mounts.QuarantineExisting(b.run.missing, b.run.onQuarantine) // the broker may have been killed
}

func (b *linuxBox) inside(network, address string, c syscall.RawConn) error {
	return b.Control(network, address, c)
}

// onQuarantine is told of each protected git file that has appeared.
func (r *run) onQuarantine(path string, err error) {
	c := watch.Change{Path: path, How: watch.Quarantined}
	if err != nil {
		c.How = watch.Created
	}
	if len(r.moved) >= maxListed || slices.Contains(r.moved, c) {
		return
	}
	r.moved = append(r.moved, c)
	if err != nil {
		r.Out.Printf("%s can make git run a program outside the sandbox, and cannot be moved aside: %v", c.Path, err)
	}
}
