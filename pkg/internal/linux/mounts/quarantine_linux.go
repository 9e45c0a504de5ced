package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/pathwatch"
)

// Report is told a file's new path, or its own and why it could not be moved.
type Report func(path string, err error)

// Quarantine moves aside each of the paths, which do not exist yet, as soon as
// it does. Linux cannot guard a name that is not there, and these cannot wait
// for the session to end. The returned function looks a last time, and stops.
func Quarantine(paths []string, report Report) (stop func(), err error) {
	if len(paths) == 0 {
		return func() {}, nil
	}
	watcher, err := pathwatch.New()
	if err != nil {
		return nil, err
	}
	if err := watcher.Add(paths...); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	sweep := func() { Sweep(paths, report) }
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		defer sweep()
		sweep()
		for {
			select {
			case <-watcher.Changed:
				sweep()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
		go func() { _ = watcher.Close() }() // the kernel takes milliseconds over this
	}, nil
}

// Sweep moves aside those of the paths that exist.
func Sweep(paths []string, report Report) {
	for _, name := range paths {
		if to, err := moveAside(name); err == nil {
			report(to, nil)
		} else if !Absent(name, err) {
			report(name, err)
		}
	}
}

func moveAside(name string) (string, error) {
	dir, err := Open(filepath.Dir(name))
	if err != nil {
		return "", err
	}
	defer unix.Close(dir)
	to := fmt.Sprintf("%s.nd7-%x", name, time.Now().UnixNano())
	rename := func() error { return unix.Renameat(dir, filepath.Base(name), dir, filepath.Base(to)) }
	err = rename()
	if errors.Is(err, unix.EACCES) { // the session has made the directory read-only
		if info, statErr := os.Stat(ByFD(dir)); statErr == nil && os.Chmod(ByFD(dir), info.Mode()|0o700) == nil {
			err = rename()
		}
	}
	return to, err
}
