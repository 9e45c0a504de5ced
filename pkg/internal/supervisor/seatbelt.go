package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

// floorName is the name under which nd7 starts itself again on macOS. Go runs
// no code between fork and exec, and a profile binds a whole process.
const floorName = "nd7-floor"

// darwinSharedTemp holds the session's own directory. Its path is short enough
// for the sockets inside, and the core rules let a session write claude-* there.
var darwinSharedTemp = "/private/tmp"

// seatbeltBox is the macOS back end. It is portable so that every system tests it.
type seatbeltBox struct {
	*run
	floor string
	pid   int
}

func (r *run) openSeatbelt() (sandbox, error) {
	b := &seatbeltBox{run: r, floor: filepath.Join(r.store.Path(r.record.PID), "floor.sb")}
	scratch, err := os.MkdirTemp(darwinSharedTemp, "claude-nd7-")
	if err != nil {
		return nil, err
	}
	// Claude Code would otherwise listen in /tmp/cc-socks, beside the user's unconfined sessions.
	chosen := r.Env.Get(claude.TempDirVar)
	usable := chosen != "" && r.record.Policy.Access(policy.Floor, r.Machine.Real(chosen)) == policy.Writable
	if r.claude != nil && !usable {
		r.Env = r.Env.With(claude.TempDirVar, scratch)
	}
	return b, r.keepScratch(scratch)
}

func (b *seatbeltBox) shared() sharedDir { return sharedDir{b.record.Scratch, b.record.Scratch} }

func (b *seatbeltBox) start(p program, env []string) (int, error) {
	profile, err := seatbelt.Render(&b.record.Policy, policy.Floor, tag(b.record))
	if err == nil {
		err = safefile.Write(b.floor, []byte(profile), 0o600)
	}
	if err != nil {
		return CodeFailed, err
	}
	files := b.Files
	if files == nil {
		files = []*os.File{os.Stdin, os.Stdout, os.Stderr}
	}
	child, err := os.StartProcess(b.Machine.Self, append([]string{floorName, b.floor, p.path}, p.args...),
		&os.ProcAttr{Dir: b.Machine.Dir, Env: env, Files: files})
	if err != nil {
		return CodeFailed, err
	}
	b.pid = child.Pid
	return 0, child.Release()
}

func (b *seatbeltBox) Signal(s syscall.Signal) error { return syscall.Kill(b.pid, s) }

func (b *seatbeltBox) Wait() (status syscall.WaitStatus, err error) {
	_, err = syscall.Wait4(b.pid, &status, syscall.WUNTRACED, nil)
	return status, err
}

func (b *seatbeltBox) inside(string, string, syscall.RawConn) error { return errors.ErrUnsupported }

func (b *seatbeltBox) close() {}

// enterFloor is the main of floorName: args are the profile's file, the
// program's path, and its arguments. It returns only if the program did not start.
func enterFloor(kernel libsandbox.Kernel, become func(string, []string, []string) error, args []string, out ui.Printer) int {
	if len(args) < 3 {
		out.Printf("%s is started by nd7 run", floorName)
		return CodeFailed
	}
	profile, err := os.ReadFile(args[0])
	if err == nil {
		err = libsandbox.Confine(kernel, string(profile))
	}
	if err != nil {
		out.Printf("%v; `nd7 doctor` finds the rule at fault", err)
		return CodeFailed
	}
	err = become(args[1], args[2:], os.Environ())
	out.Print(ui.AsNote(fmt.Errorf("cannot run %s: %w", args[1], err)))
	if errors.Is(err, syscall.ENOENT) {
		return CodeNotFound
	}
	return CodeCannotRun
}
