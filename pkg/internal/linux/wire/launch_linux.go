package wire

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Launch describes a program to start, with the process state that it would have
// inherited across an exec.
type Launch struct {
	Path string
	Args []string
	Env  []string
	Dir  string
	// Files maps each of the program's descriptors to one of ours.
	Files     map[int]int
	Umask     int
	OpenFiles int // the soft RLIMIT_NOFILE
	// Ignored has bit n set if signal n is ignored.
	Ignored int
}

// InheritedLaunch returns a Launch with the state that this process inherited.
// Call it before signal.Notify, which hides whether a signal was ignored.
func InheritedLaunch() (Launch, error) {
	dir, err := unix.Getwd()
	if err != nil {
		return Launch{}, fmt.Errorf("cannot find the working directory: %w", err)
	}
	umask := unix.Umask(0o077) // The umask can be read only by setting it.
	unix.Umask(umask)
	l := Launch{Env: os.Environ(), Dir: dir, Umask: umask, OpenFiles: inheritedFileLimit()}
	for _, s := range []unix.Signal{unix.SIGHUP, unix.SIGINT} { // The Go runtime leaves only these two ignored.
		if signal.Ignored(s) {
			l.Ignored |= 1 << s
		}
	}
	l.Files, err = inheritedFiles()
	return l, err
}

// inheritedFileLimit returns the limit from before Go raised it. The runtime
// has no way to ask for that, but puts it back ahead of any exec.
func inheritedFileLimit() int {
	var raised, inherited unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &raised)
	_ = syscall.Exec("", nil, nil)
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &inherited)
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &raised)
	return int(min(inherited.Cur, 1<<30))
}

func inheritedFiles() (map[int]int, error) {
	entries, err := os.ReadDir("/proc/self/fd")
	files := map[int]int{}
	for _, e := range entries {
		fd, _ := strconv.Atoi(e.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			files[fd] = fd
		}
	}
	return files, err
}

// Message encodes the launch.
func (l Launch) Message() Message {
	m := Numbers(Run, l.Umask, l.OpenFiles, l.Ignored, len(l.Args))
	m.Fields = append(m.Fields, l.Path, l.Dir)
	for target, fd := range l.Files {
		m.Fields = append(m.Fields, strconv.Itoa(target))
		m.FDs = append(m.FDs, fd)
	}
	m.Fields = slices.Concat(m.Fields, l.Args, l.Env)
	return m
}

// Launch decodes a Run message. The descriptors still belong to the message.
func (m Message) Launch() (Launch, error) {
	const fixed, maxTarget = 6, 1 << 20
	l := Launch{Umask: m.Number(0), OpenFiles: m.Number(1), Ignored: m.Number(2), Path: m.Text(4), Dir: m.Text(5), Files: map[int]int{}}
	first, argc := fixed+len(m.FDs), m.Number(3)
	ok := m.Verb == Run && min(l.Umask, l.OpenFiles, l.Ignored) >= 0 && argc >= 1 && argc <= len(m.Fields)-first
	for i, fd := range m.FDs {
		target := m.Number(fixed + i)
		l.Files[target] = fd
		ok = ok && target >= 0 && target < maxTarget
	}
	if !ok {
		return Launch{}, errors.New("the request is malformed")
	}
	l.Args, l.Env = m.Fields[first:first+argc], m.Fields[first+argc:]
	return l, nil
}
