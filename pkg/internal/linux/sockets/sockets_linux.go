// Package sockets finds the unix sockets that lie outside a session, for the
// kernels on which Landlock cannot refuse them and a mount has to mask each.
package sockets

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Finder searches for sockets and caches the result. It is safe for concurrent
// use.
type Finder struct {
	mu    sync.Mutex
	table *os.File
	last  *result
}

// result is the outcome of one search, with the inputs that decide whether it is
// still valid.
type result struct {
	listed      []string
	outline     *policy.Outline
	found       map[string]bool
	sorted      []string
	directories map[string]time.Time // when each was last changed
}

// upToDate reports whether no directory has changed since the search.
func (r *result) upToDate() bool {
	for dir, then := range r.directories {
		if !changeTime(dir).Equal(then) {
			return false
		}
	}
	return true
}

func changeTime(dir string) time.Time {
	var st unix.Stat_t
	_ = unix.Lstat(dir, &st) // A missing directory gets the time 0.
	return time.Unix(st.Ctim.Unix())
}

// recordChangeTime must be called before a directory is read. Timestamps are
// coarse, so a very recent one is discarded, which forces another search.
func (r *result) recordChangeTime(dir string) {
	const tick = 20 * time.Millisecond
	r.directories[dir] = changeTime(dir)
	if time.Since(r.directories[dir]).Abs() < tick {
		r.directories[dir] = time.Time{}
	}
}

// New returns a Finder for the network namespace of a process. It goes on
// working after /proc has been mounted anew.
func New(pid int) (*Finder, error) {
	table, err := os.Open(fmt.Sprintf("/proc/%d/net/unix", pid))
	if err != nil {
		return nil, fmt.Errorf("cannot list the sockets outside the session: %w", err)
	}
	return &Finder{table: table}, nil
}

// Find returns the sockets' real paths, in order. It reads no directory that is closed in an outline.
// It searches again only when the kernel's list, the outline or a directory has changed.
func (f *Finder) Find(outline *policy.Outline) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.table.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(f.table)
	if err != nil {
		return nil, err
	}
	if listed := parse(string(text)); f.last == nil || f.last.outline != outline || !slices.Equal(listed, f.last.listed) || !f.last.upToDate() {
		f.last = search(listed, outline)
	}
	return f.last.sorted, nil
}

// parse returns the absolute names in /proc/net/unix, in order. A name is the
// rest of its line after seven fields, spaces and all.
func parse(table string) []string {
	const fields = 7
	names := map[string]bool{}
	for line := range strings.Lines(table) {
		for range fields {
			_, line, _ = strings.Cut(strings.TrimLeft(line, " "), " ")
		}
		if strings.HasPrefix(line, "/") {
			names[strings.TrimSuffix(line, "\n")] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// search also looks beside each listed name, since ssh renames its sockets, and
// in /run, which has those of other namespaces, such as a container's host.
func search(listed []string, outline *policy.Outline) *result {
	const runDepth = 4
	r := &result{listed: listed, outline: outline, found: map[string]bool{}, directories: map[string]time.Time{}}
	depths := map[string]int{"/run": runDepth, fmt.Sprint("/run/user/", os.Getuid()): runDepth}
	for _, name := range listed {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(name)); err == nil {
			depths[dir] = max(depths[dir], 1)
			name = filepath.Join(dir, filepath.Base(name))
			if isSocket(name) { // Its directory may not be listable.
				r.found[name] = true
			}
		}
	}
	for dir, depth := range depths {
		r.recordChangeTime(dir)
		if fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: directoryFlags, Resolve: unix.RESOLVE_NO_SYMLINKS}); err == nil {
			r.walk(os.NewFile(uintptr(fd), dir), depth)
		}
	}
	r.sorted = slices.Sorted(maps.Keys(r.found))
	return r
}

const directoryFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

// walk records the sockets in dir, down to depth levels, and closes dir. It
// stays on one file system, because a disk or a network share may be mounted in
// /run.
func (r *result) walk(dir *os.File, depth int) {
	defer dir.Close()
	entries := safefile.Existing(r.outline.Entries(dir.Name()))
	if !r.outline.Closed(dir.Name()) {
		entries, _ = dir.ReadDir(-1)
	}
	for _, e := range entries {
		name := filepath.Join(dir.Name(), e.Name())
		switch {
		// A bind-mounted socket is listed with the type of its mount point.
		case e.Type() == fs.ModeSocket, e.Type().IsRegular() && strings.Contains(e.Name(), "sock") && isSocket(name):
			r.found[name] = true
		case e.IsDir() && depth > 1 && name != "/run/udev/data":
			if fd, err := unix.Openat2(int(dir.Fd()), e.Name(), &unix.OpenHow{Flags: directoryFlags, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV}); err == nil {
				r.recordChangeTime(name)
				r.walk(os.NewFile(uintptr(fd), name), depth-1)
			}
		}
	}
}

func isSocket(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}
