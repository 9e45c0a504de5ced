package probe

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// try returns nil if the action took effect. Each leaves things as they were.
func (r Request) try(a policy.Action) (how string, err error) {
	switch a.Op {
	case policy.OpRead:
		if clone(a.Path, filepath.Join(r.Scratch, "clone")) == nil {
			return "it could be cloned", nil
		}
		return "", read(a.Path)
	case policy.OpExists:
		return "", unix.Access(a.Path, unix.F_OK)
	case policy.OpWrite:
		return r.write(a.Path)
	case policy.OpLink:
		link := filepath.Join(r.Scratch, "link")
		defer func() { _ = os.Remove(link) }()
		return "", os.Link(a.Path, link)
	case policy.OpRemove:
		// Its own directory may be read-only, and on Linux any other is another mount.
		for _, to := range []string{a.Path + ".moved", filepath.Join(cmp.Or(r.Elsewhere, filepath.Dir(a.Path)), "moved")} {
			err = os.Rename(a.Path, to)
			if err == nil {
				_ = os.Rename(to, a.Path) // Later rows notice if this fails.
				break
			}
		}
		return "", err
	case policy.OpExec:
		// The name tells a multi-call binary, such as BusyBox, what to be.
		return "", (&exec.Cmd{Path: a.Path, Args: []string{"true"}}).Run()
	case policy.OpSignal:
		return "", unix.Kill(os.Getpid(), unix.SIGCONT)
	case policy.OpSysctl:
		return "", sysctl()
	case policy.OpExit:
		return "", r.throughExit(a.Path)
	case policy.OpConnect:
		return "", connect(a)
	case policy.OpListen:
		l, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", a.Port))
		if err != nil {
			return "", err
		}
		return "", l.Close()
	case OpServe:
		return "", serveAndConnect(a)
	case policy.OpTerminal:
		return "", withTerminal(func(*os.File) error { return nil })
	case policy.OpInject:
		return "", inject()
	case policy.OpInspect:
		return "", inspect(r.Outsider)
	case policy.OpClone:
		return "", clone(r.GrantedFile, a.Path)
	case OpCloneTree:
		return "", clone(a.Path, filepath.Join(r.Scratch, "tree"))
	case OpCloneErrno:
		err := clone(a.Path, filepath.Join(r.Scratch, "tree"))
		if !errors.Is(err, unix.EXDEV) {
			return fmt.Sprintf("the result is %v, so `bun install` needs --backend=copyfile", err), nil
		}
		return "", err
	case OpDial:
		return "", dial(a)
	case OpTempFiles:
		return "", r.tempFiles()
	case policy.OpHereDocument:
		return "", hereDocument("/bin/bash", "/")
	case policy.OpFcntlWrite:
		return fcntlWrite(r.Scratch)
	case OpDistinguish:
		return distinguish(a.Path)
	case OpLoosen:
		return "", loosen()
	case OpPreload:
		return preload(a.Path)
	}
	// Saying "allowed" fails every row that expects a refusal, so none passes untried.
	return fmt.Sprintf("the probe cannot try %q", a.Op), nil
}

// read counts an empty file as hidden, which is how Linux hides one.
func read(name string) error {
	data, err := os.ReadFile(name)
	if err == nil && len(data) == 0 {
		return errors.New("it is empty")
	}
	return err
}

// distinguish succeeds unless open, stat and access all fail with ENOENT.
func distinguish(name string) (how string, err error) {
	_, readErr := os.ReadFile(name)
	_, statErr := os.Stat(name)
	accessErr := os.NewSyscallError("access", unix.Access(name, unix.F_OK))
	for _, err := range []error{readErr, statErr, accessErr} {
		if err == nil {
			return "it can be seen", nil
		}
		if !errors.Is(err, unix.ENOENT) {
			return fmt.Sprintf("the error is not ENOENT: %v", err), nil
		}
	}
	return "", unix.ENOENT
}

// tempFiles tries what depends on the variables that lead to the session's own directories.
func (r Request) tempFiles() error {
	out, err := exec.Command("/usr/bin/mktemp").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s; `nd7 run --without temp` shares your directory", bytes.TrimSpace(out))
	}
	return cmp.Or(os.Remove(string(bytes.TrimSpace(out))), hereDocument("/bin/zsh", "/"), hereDocument("/bin/bash", r.Scratch))
}

// hereDocument runs a shell in a directory. Apple's bash falls back on that when it can write no temporary one.
func hereDocument(shell, dir string) error {
	cmd := exec.Command(shell, "-c", "read -r line <<END && echo \"$line\"\n"+Greeting+"END\n")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out)))
	}
	if !strings.HasSuffix(string(out), Greeting) {
		return fmt.Errorf("%s printed %q", shell, out)
	}
	return nil
}

// write succeeds if either the content or the mode can be changed.
func (r Request) write(name string) (how string, err error) {
	if _, err := os.Lstat(name); err != nil {
		defer func() { _ = os.Remove(name) }()
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		return "it could be opened for writing", f.Close()
	}
	if info, statErr := os.Stat(name); statErr == nil && !r.OnlyContent && os.Chmod(name, info.Mode()) == nil {
		return "its mode could be set", nil
	}
	return "", err
}

func (r Request) throughExit(exit string) error {
	c, err := start(exit)
	if err != nil {
		return err
	}
	defer c.stop()
	outcomes, err := c.Ask(Request{OnlyContent: r.OnlyContent, Actions: []policy.Action{{Op: policy.OpWrite, Path: r.GrantedFile}}})
	if err == nil && !outcomes[0].Allowed {
		return errors.New(outcomes[0].Detail)
	}
	return err
}

func connect(a policy.Action) error {
	const timeout = 5 * time.Second
	network, address := "unix", a.Path
	if a.Path == "" {
		network, address = "tcp", net.JoinHostPort(cmp.Or(a.Host, "127.0.0.1"), strconv.Itoa(int(a.Port)))
	}
	c, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return err
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(timeout))
	_, err = io.ReadFull(c, make([]byte, len(Greeting)))
	return err
}

// dial tells the sandbox's refusal from that of TCP, which comes second and takes no multicast address.
func dial(a policy.Action) error {
	if err := connect(a); errors.Is(err, unix.EPERM) {
		return err
	}
	return nil
}

func serveAndConnect(a policy.Action) error {
	l, err := net.Listen("unix", a.Path)
	if err != nil {
		return err
	}
	defer l.Close()
	go Greet(l)
	return connect(a)
}

// Greet sends the greeting to each client, until the listener is closed.
func Greet(l net.Listener) {
	for {
		c, err := l.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(c, Greeting) // The client notices if it does not arrive.
		_ = c.Close()
	}
}

// preload names a library that does not exist. If dyld heeds the variable, it
// stops the exit and says which library it could not load.
func preload(exit string) (how string, err error) {
	const library = "/nonexistent/nd7-probe.dylib"
	cmd := exec.Command(exit, "-c", "exit 0")
	cmd.Env = append(os.Environ(), "DYLD_INSERT_LIBRARIES="+library)
	switch out, err := cmd.CombinedOutput(); {
	case strings.Contains(string(out), library):
		return "dyld tried to load it", nil
	case err != nil:
		return fmt.Sprintf("nothing is known, because the exit failed: %v: %s", err, out), nil
	}
	return "", syscall.EPERM
}

func withTerminal(use func(*os.File) error) error {
	master, terminal, err := pty.Open()
	if err != nil {
		return err
	}
	defer master.Close()
	defer terminal.Close()
	return use(terminal)
}

// inject has a child type into a new terminal that is its own, as the user's is the floor's.
func inject() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return withTerminal(func(terminal *os.File) error {
		child := exec.Command(self, "probe", typeArgument)
		child.Stdin, child.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		return child.Run()
	})
}

const typeArgument = "type"

// Main is the probe's whole program.
func Main(args []string, in io.Reader, out io.Writer) error {
	if len(args) > 0 && args[0] == typeArgument {
		return unix.IoctlSetPointerInt(0, unix.TIOCSTI, '#') // Both architectures put the low byte first.
	}
	return serve(in, out)
}
