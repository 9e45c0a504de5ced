package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Secret is the content of every made-up key.
const Secret = "made-up-secret"

// Timeout bounds every wait, so that a hang fails. No test measures against it.
const Timeout = 2 * time.Minute

// OpenHome is the flag for a test of the rules that hold where the home directory is not closed.
const OpenHome = "--without=home"

// Workspace is a scratch home with a project, a visible directory outside it, and keys.
type Workspace struct {
	T                      testing.TB
	Home, Project, Outside string
	// Bin holds nd7 and nd7-exec.
	Bin string
	// Dir is where commands start, and Env all that they get.
	Dir string
	Env []string
}

// New returns a Workspace for a test that runs beside others.
func New(t *testing.T) *Workspace {
	t.Helper()
	t.Parallel()
	return NewIn(t, Work(fmt.Sprint(os.Getuid())))
}

// NewIn returns a Workspace whose home is in dir.
func NewIn(t testing.TB, dir string) *Workspace {
	t.Helper()
	w := &Workspace{T: t, Bin: Work("bin")}
	home, err := os.MkdirTemp(dir, "h")
	w.Must(err)
	t.Cleanup(func() { w.Must(safefile.RemoveAll(home)) })
	w.Home, err = filepath.EvalSymlinks(home)
	w.Must(err)
	w.Project, w.Outside = w.Mkdir("~/project"), w.Mkdir("~/outside")
	w.Dir = w.Project
	w.Write("~/.ssh/id_ed25519", Secret)
	w.Write("~/.aws/credentials", Secret)
	w.Env = []string{"HOME=" + w.Home, "ND7_TEST_HOME=" + w.Home, "ND7_TEST_ROOT=" + w.Path("~/root"), "SHELL=/bin/bash", "LANG=C", "PATH=" + w.Bin + ":" + toolPath()}
	// A directory that this variable names stays visible in the closed home, so a refused write there says that it is read-only.
	w.Setenv("PKG_CONFIG_PATH=" + w.Outside)
	if runtime.GOOS == "darwin" {
		// Apple's frameworks ignore HOME.
		w.Setenv("CFFIXED_USER_HOME="+w.Home, "RUSTUP_HOME="+rustupHome())
	}
	return w
}

// rustupHome returns the directory of the caller's Rust toolchains. On a Mac,
// cargo is usually rustup's proxy, which would look for them in the scratch home.
func rustupHome() string {
	return cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
}

// toolPath is the system's directories and those of some tools, where the user can enter them.
func toolPath() string {
	system := []string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}
	others := func(tools ...string) (dirs []string) {
		for _, tool := range tools {
			if found, err := exec.LookPath(tool); err == nil && !slices.Contains(system, filepath.Dir(found)) {
				dirs = append(dirs, filepath.Dir(found))
			}
		}
		return dirs
	}
	if runtime.GOOS == "darwin" { // Homebrew's directory comes last, or its git and perl would take the place of Apple's.
		return strings.Join(append(system, others("go", "node", "cargo", "git-lfs", "gh")...), ":")
	}
	return strings.Join(append(others("node", "go"), system...), ":")
}

// Need skips the test unless the programs are on the workspace's PATH.
func (w *Workspace) Need(programs ...string) {
	w.T.Helper()
	for _, p := range programs {
		if w.Sh("command -v "+p).Code != 0 {
			Skip(w.T, p)
		}
	}
}

// Must ends the test on an error.
func (w *Workspace) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Path expands ~, and takes a relative path as one in the project.
func (w *Workspace) Path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~"); ok {
		return filepath.Join(w.Home, rest)
	} else if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Project, name)
}

// Mkdir makes a directory and returns its path.
func (w *Workspace) Mkdir(name string) string {
	w.T.Helper()
	w.Must(os.MkdirAll(w.Path(name), 0o700))
	return w.Path(name)
}

// Write makes a file and returns its path.
func (w *Workspace) Write(name, content string) string {
	w.T.Helper()
	w.Mkdir(filepath.Dir(w.Path(name)))
	// A process that starts meanwhile would hold the file open for a moment, and nobody could execute it then.
	syscall.ForkLock.RLock()
	err := os.WriteFile(w.Path(name), []byte(content), 0o600)
	syscall.ForkLock.RUnlock()
	w.Must(err)
	return w.Path(name)
}

// Read returns a file's content, or "" if it cannot be read.
func (w *Workspace) Read(name string) string {
	data, _ := os.ReadFile(w.Path(name))
	return string(data)
}

// Exists reports whether anything has the name.
func (w *Workspace) Exists(name string) bool {
	_, err := os.Lstat(w.Path(name))
	return err == nil
}

// Holds fails the test unless the file has the content.
func (w *Workspace) Holds(name, want string) {
	w.T.Helper()
	if got := w.Read(name); got != want || !w.Exists(name) {
		w.T.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// Absent fails the test if anything has one of the names.
func (w *Workspace) Absent(names ...string) {
	w.T.Helper()
	for _, name := range names {
		if w.Exists(name) {
			w.T.Errorf("%s exists", name)
		}
	}
}

// Setenv adds variables, each NAME=value, which replace any of the same name.
func (w *Workspace) Setenv(entries ...string) { w.Env = append(w.Env, entries...) }

// OwnBinaries copies nd7 and nd7-exec to a directory of the test's, and uses those.
func (w *Workspace) OwnBinaries(dir string) {
	w.T.Helper()
	w.Sh(fmt.Sprintf("cp %[1]q/nd7 %[1]q/nd7-exec %q", w.Bin, w.Mkdir(dir))).OK()
	w.UseBinaries(w.Path(dir))
}

// UseBinaries makes later commands use the nd7 and nd7-exec in a directory.
func (w *Workspace) UseBinaries(dir string) {
	w.Bin = dir
	w.Setenv("PATH=" + w.Bin + ":" + toolPath())
}

// Eventually waits for a condition. It looks less often as the wait goes on, since most looks start a process.
func (w *Workspace) Eventually(what string, holds func() bool) {
	w.T.Helper()
	for start := time.Now(); !holds(); {
		waited := time.Since(start)
		if waited > Timeout {
			w.T.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(min(max(waited/8, 10*time.Millisecond), 100*time.Millisecond))
	}
}

// Cmd returns a command in the workspace, without a terminal, that ends with the test.
func (w *Workspace) Cmd(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*Timeout)
	w.T.Cleanup(cancel)
	if program == "nd7" || program == "nd7-exec" {
		program = filepath.Join(w.Bin, program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Dir, w.Env, Timeout/4
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Do runs a command to its end.
func (w *Workspace) Do(cmd *exec.Cmd) Result {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		w.Must(err)
	}
	return Result{w.T, strings.Join(cmd.Args, " "), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ND7 runs nd7.
func (w *Workspace) ND7(args ...string) Result {
	w.T.Helper()
	return w.Do(w.Cmd("nd7", args...))
}

// Sh runs a script outside any session.
func (w *Workspace) Sh(script string) Result {
	w.T.Helper()
	return w.Do(w.Cmd("/bin/bash", "-c", script))
}

// Run runs a script under the floor of a new session.
func (w *Workspace) Run(script string, flags ...string) Result {
	w.T.Helper()
	return w.ND7(append(append([]string{"run", "--quiet"}, flags...), "bash", "-c", script)...)
}

// ConfigFile is the user's config.
const ConfigFile = "~/.nd7/config.yaml"
