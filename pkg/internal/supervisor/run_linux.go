package supervisor

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/linuxbox"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Init must be the first call in main. Where nd7 has started itself again, it does not return.
func Init() { linuxbox.Init() }

// linuxBox is the Linux back end.
type linuxBox struct {
	*linuxbox.Sandbox
	run *run
	dir sharedDir
	// stray is nil unless the processes of a session can outlive its broker.
	stray func(pid int) bool
}

func (r *run) openLinux() (sandbox, error) {
	b := &linuxBox{run: r, dir: sharedDir{filepath.Join(r.store.Path(r.record.PID), wire.SharedName), wire.SharedDir}}
	if err := os.Mkdir(b.dir.outside, 0o700); err != nil {
		return nil, err
	}
	if r.record.Policy.Reduced {
		b.dir.inside = b.dir.outside
		if err := b.prepareReduced(); err != nil {
			return nil, err
		}
	}
	c := linuxbox.Config{
		Store: r.store, Record: r.record, Aliases: r.aliasClaudeState(), Unwanted: r.missing, OnUnwanted: r.unwanted,
		OnExec: func(chain []string) { r.witness.Started(chain...) },
	}
	if r.claude == nil { // its hook reports each command, without the script that Claude Code wraps it in
		c.OnCommand = func(text string) { r.witness.Command(auditlog.ND7, text) }
	}
	var err error
	b.Sandbox, err = linuxbox.New(c)
	if errors.Is(err, linuxbox.ErrNoNamespaces) {
		return nil, ui.Notef("%v; either allow them, or do with fewer promises", err).
			Hint(r.Machine.Installed.NamespacesCommand(err), shellword.Join(slices.Concat([]string{"nd7", "run", "--reduced"}, r.Flags, r.Args)...))
	} else if err != nil {
		return nil, err
	}
	r.Warnings = append(r.Warnings, backend.Notes(landlock.ABI(b.ABI()), r.record.Policy.Reduced)...)
	return b, nil
}

// prepareReduced makes the temporary directory, and has nd7 run end what a killed broker leaves.
func (b *linuxBox) prepareReduced() error {
	r := b.run
	if !r.Trial { // nd7 doctor has other children
		// A shell that execs nd7 leaves it its children, and they their orphans. None has the session's filter.
		inherited, own := proc.Children(), proc.Filters(os.Getpid())
		b.stray = func(pid int) bool { return proc.Filters(pid) > own && !slices.Contains(inherited, pid) }
		if err := proc.Adopt(); err != nil {
			return err
		}
	}
	if err := os.Mkdir(r.Temp, 0o700); err != nil {
		return err
	}
	return r.keepScratch(r.Temp)
}

// aliasClaudeState lets Claude Code save ~/.claude.json. It saves by way of a
// file beside it, and in a read-only home directory gives up in silence. So the
// file also shows inside ~/.claude, and CLAUDE_CONFIG_DIR sends it there: the
// rename then fails with EBUSY, and it writes in place.
func (r *run) aliasClaudeState() map[string]string {
	paths := r.Machine.Claude()
	if r.claude == nil || paths.Moved || r.record.Policy.Reduced {
		return nil
	}
	state, alias := r.Machine.Real(paths.State), filepath.Join(r.Machine.Real(paths.Dir), claude.StateName)
	if r.record.Policy.Access(policy.Floor, state) != policy.Writable {
		return nil
	}
	if err := cmp.Or(claude.CreateState(state), claude.CreateState(alias)); err != nil {
		r.Warnings = append(r.Warnings, ui.Notef("Claude Code will not be able to save its state: %v", err))
		return nil
	}
	r.Env = r.Env.With(claude.ConfigDirVar, paths.Dir)
	return map[string]string{alias: state}
}

func (b *linuxBox) shared() sharedDir { return b.dir }

func (b *linuxBox) start(p program, env []string) (int, error) {
	switch err := b.Start(linuxbox.Program{Path: p.path, Args: p.args, Env: env, Dir: b.run.Machine.Dir, Files: b.run.Files}); {
	case errors.Is(err, linuxbox.ErrNotFound):
		return CodeNotFound, err
	case errors.Is(err, linuxbox.ErrCannotRun):
		return CodeCannotRun, err
	default:
		return CodeFailed, err
	}
}

func (b *linuxBox) close() {
	b.Close()
	if b.stray != nil {
		proc.End(b.stray)
	}
	mounts.Sweep(b.run.missing, b.run.unwanted) // the broker may have been killed
}

func (b *linuxBox) inside(network, address string, c syscall.RawConn) error {
	return b.Control(network, address, c)
}

// unwanted is told of each urgent file that has appeared.
func (r *run) unwanted(path string, err error) {
	c := checkpoint.Change{Path: path, How: checkpoint.MovedAside}
	if err != nil {
		c.How = checkpoint.Created
	}
	if len(r.moved) >= maxListed || slices.Contains(r.moved, c) {
		return
	}
	r.moved = append(r.moved, c)
	if err != nil {
		r.Out.Printf("%s can make git run a program outside the sandbox, and cannot be moved aside: %v", c.Path, err)
	}
}
