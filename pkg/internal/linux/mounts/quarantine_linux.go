package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/inotify"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Report is called with a quarantined file's new path, or with its original path
// and the error that kept it from being renamed.
type Report func(path string, err error)

// Quarantine watches paths that do not exist yet, and renames each as soon as it
// appears. A mount cannot protect a missing path, and these files could be used
// outside the sandbox before the session ends. The returned function checks once
// more and stops watching.
func Quarantine(paths []string, report Report) (stop func()) {
	if len(paths) == 0 {
		return func() {}
	}
	watcher := inotify.New()
	for _, name := range paths {
		watcher.Add(name)
	}
	var mu sync.Mutex
	stopped := false
	check := func(last bool) {
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			QuarantineExisting(paths, report)
		}
		stopped = stopped || last
	}
	check(false)
	go func() {
		for {
			watcher.Wait()
			if len(watcher.Read()) > 0 {
				check(false)
			}
		}
	}()
	return func() { check(true) }
}

// QuarantineExisting quarantines those of the paths that exist.
func QuarantineExisting(paths []string, report Report) {
	for _, name := range paths {
		to, err := renameAway(name)
		if err == nil {
			report(to, nil)
		} else if !Absent(name, err) {
			report(name, err)
		}
	}
}

func renameAway(name string) (string, error) {
	dir, err := safefile.OpenPath(filepath.Dir(name))
	if err != nil {
		return "", err
	}
	defer unix.Close(dir)
	to := fmt.Sprintf("%s.nd7-%x", name, time.Now().UnixNano())
	rename := func() error { return unix.Renameat(dir, filepath.Base(name), dir, filepath.Base(to)) }
	err = rename()
	if errors.Is(err, unix.EACCES) { // The session has made the directory read-only.
		if info, statErr := os.Stat(safefile.FDPath(dir)); statErr == nil && os.Chmod(safefile.FDPath(dir), info.Mode()|0o700) == nil {
			err = rename()
		}
	}
	return to, err
}
