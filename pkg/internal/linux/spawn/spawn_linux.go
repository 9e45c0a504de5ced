// Package spawn starts a program from a list of system calls that the child
// makes between fork and exec.
//
// os/exec runs no code of ours there. Confining a thread first and forking from
// it would leave that thread, which shares the broker's memory, in the same
// Landlock domain as the command, and starting a second Go program to do the
// confining would double the cost of a command.
package spawn

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

//go:linkname beforeFork syscall.runtime_BeforeFork
func beforeFork()

//go:linkname afterFork syscall.runtime_AfterFork
func afterFork()

//go:linkname afterForkInChild syscall.runtime_AfterForkInChild
func afterForkInChild()

type call struct {
	what   string // for the error message
	number uintptr
	args   [4]uintptr
}

// Script is the list of system calls that a child makes before its exec. The
// child exits at the first that fails.
type Script struct {
	calls []call
	pins  runtime.Pinner
	// pid is nil unless a call needs the child's own pid.
	pid *int32
}

// Add appends a call. Make a pointer argument with [Pointer].
func (s *Script) Add(what string, number uintptr, args ...uintptr) {
	c := call{what: what, number: number}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

// Pointer pins *p until the script has been forked, and returns its address.
func Pointer[T any](s *Script, p *T) uintptr {
	s.pins.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

// OwnPID returns the address at which the child finds its own pid.
func (s *Script) OwnPID() uintptr {
	s.pid = new(int32)
	return Pointer(s, s.pid)
}

// Text returns a C string. The text must hold no NUL byte.
func (s *Script) Text(text string) uintptr { return Pointer(s, &append([]byte(text), 0)[0]) }

func (s *Script) list(texts []string) uintptr {
	pointers := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		pointers[i] = s.Text(text)
	}
	return Pointer(s, &pointers[0])
}

// ExecError means that the child's setup succeeded, but its exec failed.
type ExecError struct {
	Path  string
	Errno syscall.Errno
}

func (e *ExecError) Error() string { return fmt.Sprintf("cannot run %s: %v", e.Path, e.Errno) }

// Program is what the child executes.
type Program struct {
	Path      string
	Args, Env []string
	// Files maps each of the program's descriptors to one of ours. It gets no others.
	Files map[int]int
	// OpenFiles is its soft limit on descriptors.
	OpenFiles int
	// PID, unless it is 0, is the pid that it should have in the caller's PID
	// namespace. It gets the next free one if the kernel refuses: the pid is
	// taken, or the caller has no CAP_SYS_ADMIN there, or a filter blocks clone3.
	PID int
}

// Child is a forked process that may not have reached its exec yet.
type Child struct {
	PID    int
	script *Script
	path   string
	report *os.File
}

// Fork starts the child from the calling thread, whose mount namespace it
// inherits. The caller reaps it, and must call Started.
func (s *Script) Fork(p Program) (*Child, error) {
	defer s.pins.Unpin()
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	defer unix.Close(pipe[1])
	child := &Child{script: s, path: p.Path, report: os.NewFile(uintptr(pipe[0]), "pipe")}
	report, copies, err := s.placeFiles(p, pipe[1])
	defer func() {
		for _, fd := range copies {
			_ = unix.Close(fd)
		}
	}()
	if err == nil {
		s.Add("", unix.SYS_EXECVE, s.Text(p.Path), s.list(p.Args), s.list(p.Env))
		pid, errno := fork(s.calls, uintptr(report), s.withPID(p.PID), s.pid)
		child.PID = int(pid)
		if errno == 0 {
			return child, nil
		}
		err = fmt.Errorf("cannot fork: %w", errno)
	}
	_ = child.report.Close()
	return nil, err
}

// placeFiles copies the descriptors above every target, so that putting one in
// place overwrites none that is still needed, the report pipe included.
func (s *Script) placeFiles(p Program, pipe int) (report int, copies []int, err error) {
	above := 3
	for target := range p.Files {
		above = max(above, target+1)
	}
	dupAbove := func(fd int) int {
		dup, dupErr := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, above)
		err = errors.Join(err, dupErr)
		if dupErr == nil {
			copies = append(copies, dup)
		}
		return dup
	}
	s.Add("close the broker's files", unix.SYS_CLOSE_RANGE, 0, ^uintptr(0), unix.CLOSE_RANGE_CLOEXEC)
	for target, fd := range p.Files {
		s.Add("pass a file on", unix.SYS_DUP3, uintptr(dupAbove(fd)), uintptr(target))
	}
	report = dupAbove(pipe)
	limit := new(unix.Rlimit)
	err = errors.Join(err, unix.Getrlimit(unix.RLIMIT_NOFILE, limit))
	limit.Cur = min(uint64(p.OpenFiles), limit.Max)
	s.Add("set the limit on open files", unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, Pointer(s, limit))
	return report, copies, err
}

// cloneArgs is the kernel's struct clone_args, as of Linux 5.5.
type cloneArgs struct {
	_          [4]uint64 // flags, pidfd, child_tid and parent_tid
	exitSignal uint64
	_          [3]uint64 // stack, stack_size and tls
	setTID     uint64
	setTIDSize uint64
}

// withPID returns the address of clone3's arguments for a child with the given
// pid, or 0 if any pid will do. Unlike a write to ns_last_pid, this cannot lose
// the pid to a new thread, and does not change which pids later processes get.
func (s *Script) withPID(pid int) uintptr {
	if pid == 0 {
		return 0
	}
	tid := int32(pid)
	return Pointer(s, &cloneArgs{exitSignal: uint64(unix.SIGCHLD), setTID: uint64(Pointer(s, &tid)), setTIDSize: 1})
}

// failure is what a child writes to the report pipe.
type failure [2]uint32 // the call's index, its errno

// Started waits until the child's exec has succeeded, or the child has failed.
func (c *Child) Started() error {
	defer c.report.Close()
	var f failure
	_, err := io.ReadFull(c.report, unsafe.Slice((*byte)(unsafe.Pointer(&f)), unsafe.Sizeof(f)))
	if errors.Is(err, io.EOF) { // A successful exec closes the pipe.
		return nil
	}
	if err != nil {
		return err
	}
	failed, errno := c.script.calls[f[0]], syscall.Errno(f[1])
	if failed.number == unix.SYS_EXECVE {
		return &ExecError{Path: c.path, Errno: errno}
	}
	return fmt.Errorf("cannot %s: %w", failed.what, errno)
}

// fork returns only in the parent. The child has one thread and no working Go
// runtime, so it must not allocate, grow its stack or take a lock.
//
//go:noinline
//go:norace
func fork(calls []call, report, clone3Args uintptr, ownPID *int32) (pid uintptr, errno syscall.Errno) {
	var f failure
	beforeFork()
	if clone3Args != 0 {
		pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE3, clone3Args, unsafe.Sizeof(cloneArgs{}), 0, 0, 0, 0)
	}
	if clone3Args == 0 || errno != 0 {
		pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	}
	if pid != 0 || errno != 0 {
		afterFork()
		return pid, errno
	}
	afterForkInChild()
	if ownPID != nil {
		own, _, _ := syscall.RawSyscall6(unix.SYS_GETPID, 0, 0, 0, 0, 0, 0)
		*ownPID = int32(own)
	}
	for i := range calls {
		c := &calls[i]
		_, _, errno = syscall.RawSyscall6(c.number, c.args[0], c.args[1], c.args[2], c.args[3], 0, 0)
		if errno != 0 {
			f[0], f[1] = uint32(i), uint32(errno)
			break
		}
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, report, uintptr(unsafe.Pointer(&f)), unsafe.Sizeof(f), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 126, 0, 0, 0, 0, 0)
	}
}

// OnOwnThread runs f on a thread that is terminated afterwards, so that f may
// change per-thread state such as the mount namespace or the Landlock domain.
func OnOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			done <- f()
			return
		}
		// Go never terminates the main thread. While this goroutine holds it, the next one gets another.
		defer runtime.UnlockOSThread()
		done <- OnOwnThread(f)
	}()
	return <-done
}
