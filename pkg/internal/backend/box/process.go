package box

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
)

// process is a program to start.
type process struct {
	Path, Dir string
	// Args and Env are bytes, because JSON would replace text that is not UTF-8.
	Args, Env [][]byte
}

func toBytes(texts []string) (list [][]byte) {
	for _, text := range texts {
		list = append(list, []byte(text))
	}
	return list
}

func toTexts(list [][]byte) []string {
	texts := []string{}
	for _, text := range list {
		texts = append(texts, string(text))
	}
	return texts
}

// parent runs one program after another.
type parent interface {
	start(process) error
	Signal(syscall.Signal) error
	// terminate ends the program, with SIGKILL if SIGTERM takes too long.
	terminate() error
	Wait() (syscall.WaitStatus, error)
	// programIn returns those of some processes that are the program or its descendants.
	programIn(all proc.Job) proc.Job
}

// directParent makes the program a child of this process.
type directParent struct {
	files []*os.File
	// foreground gives the program its own process group, in the foreground of this process's terminal.
	foreground bool

	mu sync.Mutex
	// pid is 0 while no program runs.
	pid int
	// overdue is nil unless the program is being terminated.
	overdue *time.Timer
	// job is ended after the program, which may be a wrapper that does not pass SIGTERM on.
	job proc.Job
}

func (d *directParent) start(p process) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	attr := &os.ProcAttr{Dir: p.Dir, Env: toTexts(p.Env), Files: d.files, Sys: &syscall.SysProcAttr{Foreground: d.foreground}}
	child, err := os.StartProcess(p.Path, toTexts(p.Args), attr)
	if err != nil {
		return err
	}
	d.pid = child.Pid
	return child.Release()
}

func (d *directParent) programIn(all proc.Job) proc.Job {
	d.mu.Lock()
	defer d.mu.Unlock()
	return all.Below(d.pid)
}

func (d *directParent) Signal(s syscall.Signal) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.pid == 0:
		return syscall.ESRCH
	case d.foreground && sig.ForJob(s):
		return syscall.Kill(-d.pid, s)
	}
	return syscall.Kill(d.pid, s)
}

func (d *directParent) terminate() error {
	d.mu.Lock()
	if d.pid != 0 && d.overdue == nil {
		d.job = proc.JobOf(d.pid)
		d.overdue = time.AfterFunc(sig.Grace, func() { _ = d.Signal(syscall.SIGKILL) })
	}
	d.mu.Unlock()
	return errors.Join(d.Signal(syscall.SIGTERM), d.Signal(syscall.SIGCONT))
}

func (d *directParent) Wait() (status syscall.WaitStatus, err error) {
	d.mu.Lock()
	pid := d.pid
	d.mu.Unlock()
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
	}
	if _, stopped := sig.Stopped(status); stopped {
		return status, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.overdue != nil {
		d.overdue.Stop()
		d.job.End(sig.Grace)
		if d.foreground {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // The group may be empty.
		}
	}
	d.pid = 0
	d.overdue = nil
	return status, err
}
