package box

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
	"github.com/nd7-dev/nd7/pkg/session"
)

// floorName is the name under which nd7 starts itself again on macOS. Go runs
// no code between fork and exec, and a profile binds a whole process.
const floorName = "nd7-floor"

// initSeatbelt does not return if nd7 has started itself again for a part of this back end.
func initSeatbelt() {
	if len(os.Args) == 0 {
		return
	}
	switch os.Args[0] {
	case profile.CompileName:
		os.Exit(profile.CompileMain(libsandbox.System{}, os.Stdin, os.Stdout))
	case monitorName:
		os.Exit(monitorMain())
	case floorName:
		os.Exit(enterFloor(libsandbox.System{}, syscall.Exec, os.Args[1:], ui.Printer{W: os.Stderr}))
	}
}

// seatbeltBox is the macOS back end. It is portable so that every system tests it.
type seatbeltBox struct {
	parent
	config  Config
	leaders *leaders
	// leftovers are the commands' processes at the time of End. Those that no longer descend from the program outlive it.
	leftovers proc.Job
}

func openSeatbelt(c Config) (Box, error) {
	files := c.Files
	if files == nil {
		files = []*os.File{os.Stdin, os.Stdout, os.Stderr}
	}
	commands := &leaders{dir: c.Store.CommandsDir(c.Record.PID)}
	if c.Terminal == nil {
		return &seatbeltBox{parent: &directParent{files: files}, config: c, leaders: commands}, nil
	}
	for i, f := range files {
		if terminal.Foreground(f) {
			files[i] = c.Terminal
		}
	}
	m, err := startMonitor(c.Self, files)
	if err != nil {
		return nil, err
	}
	return &seatbeltBox{parent: m, config: c, leaders: commands}, nil
}

func (b *seatbeltBox) Start(r *session.Record, p Program) (int, error) {
	floor := filepath.Join(b.config.Store.Path(r.PID), "floor.sb")
	text, err := seatbelt.Render(&r.Policy, policy.Floor, profile.Tag(r))
	if err == nil {
		err = safefile.Write(floor, []byte(text), 0o600)
	}
	if err != nil {
		return CodeFailed, err
	}
	args := append([]string{floorName, floor, p.Path}, p.Args...)
	return CodeFailed, b.start(process{Path: b.config.Self, Dir: p.Dir, Args: toBytes(args), Env: toBytes(p.Env)})
}

func (b *seatbeltBox) Terminate(bool) error { return b.terminate() }

// End also has Close end what the commands have left running, as far as it knows of that.
func (b *seatbeltBox) End() error {
	_, commands := b.Jobs()
	b.leftovers = slices.Concat(commands...)
	return b.terminate()
}

func (b *seatbeltBox) Jobs() (program proc.Job, commands []proc.Job) {
	all := proc.Snapshot()
	commands = b.leaders.jobs(all)
	return slices.DeleteFunc(b.programIn(all), slices.Concat(commands...).Has), commands
}

func (b *seatbeltBox) Control(string, string, syscall.RawConn) error { return errors.ErrUnsupported }

func (b *seatbeltBox) Close() {
	b.leftovers.End(sig.Grace)
	if m, ok := b.parent.(*monitor); ok {
		_ = m.requests.Close()
	}
}

// enterFloor is the main of floorName: args are the profile's file, the
// program's path, and its arguments. It returns only if the program did not start.
func enterFloor(kernel libsandbox.Kernel, execve func(string, []string, []string) error, args []string, out ui.Printer) int {
	if len(args) < 3 {
		out.Printf("%s is started by nd7 run", floorName)
		return CodeFailed
	}
	text, err := os.ReadFile(args[0])
	if err == nil {
		err = libsandbox.Confine(kernel, string(text))
	}
	if err != nil {
		out.Printf("%v; `nd7 doctor` finds the rule at fault", err)
		return CodeFailed
	}
	err = execve(args[1], args[2:], os.Environ())
	out.Print(ui.AsNote(fmt.Errorf("cannot run %s: %w", args[1], err)))
	if errors.Is(err, syscall.ENOENT) {
		return CodeNotFound
	}
	return CodeCannotRun
}

// Sync has nothing to wait for, since a running program's profile cannot be changed.
func (b *seatbeltBox) Sync() error { return nil }

// Busy cannot tell a command's processes from the agent's own, since all descend from the agent.
func (b *seatbeltBox) Busy() bool { return false }

func (b *seatbeltBox) MountLayer() (map[string]string, error) { return nil, nil }
