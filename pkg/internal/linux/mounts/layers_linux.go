package mounts

import (
	"errors"
	"fmt"
	"os"
	"path"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const overlayFlags = unix.MS_NOSUID | unix.MS_NODEV

// Layers mounts a session's layer over each cache, once and in the broker's own namespace. Every other
// namespace gets a bind of that one mount, since the kernel forbids two overlays with one upper directory.
type Layers struct {
	StateDir string

	mu      sync.Mutex
	mounted map[string]*layered
}

// layered is a cache that is mounted.
type layered struct {
	// empty is why it is without the user's files, or nil. version is that of the user's directory when the overlay last looked.
	empty   error
	version safefile.Version
}

// Mount mounts those of a policy's layered caches that are not mounted yet.
// It returns the caches that no overlay could be mounted for, and that therefore have only the layer's own files.
func (l *Layers) Mount(p *policy.Policy) (empty map[string]error, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mounted == nil {
		l.mounted = map[string]*layered{}
	}
	empty = map[string]error{}
	for _, r := range p.InForce(policy.Command) {
		if !r.Layered {
			continue
		}
		if l.mounted[r.Path] == nil {
			why, err := mountLayer(r.Path, path.Join(p.Layer, "overlays", copyKey(r.Path)), layeredDir(l.StateDir, r.Path))
			if err != nil {
				return nil, fmt.Errorf("cannot mount the layer over %s: %w", r.Path, err)
			}
			l.mounted[r.Path] = &layered{why, safefile.Versions(r.Path)[0]}
		}
		if why := l.mounted[r.Path].empty; why != nil {
			empty[r.Path] = why
		}
	}
	return empty, nil
}

// Refresh has each overlay forget the names that it has looked up, if the top of the user's directory has changed.
// It would otherwise go on showing parts of a cache that the user has cleaned.
func (l *Layers) Refresh() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for cache, m := range l.mounted {
		if now := safefile.Versions(cache)[0]; now != m.version && m.empty == nil && !safefile.IsRegular(cache) {
			m.version = now
			_ = unix.Mount("", layeredDir(l.StateDir, cache), "", unix.MS_REMOUNT|overlayFlags, "") // The old names then stay.
		}
	}
}

// mountLayer mounts a cache at target, with its changes in dir. It returns why that has none of the user's files, if it has none.
func mountLayer(cache, dir, target string) (why, err error) {
	// A cache that is a file is a lock, of which the session needs only one of its own.
	if safefile.IsRegular(cache) {
		return nil, create(target, unix.S_IFREG|0o600)
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(target, 0o700)); err != nil {
		return nil, err
	}
	if why = mountOverlay(cache, dir, target); why == nil {
		return nil, nil
	}
	alone := dir + "-alone"
	if err := os.MkdirAll(alone, 0o700); err != nil {
		return why, err
	}
	return why, unix.Mount(alone, target, "", unix.MS_BIND, "")
}

func mountOverlay(cache, dir, target string) error {
	_ = create(cache, unix.S_IFDIR|0o700) // Opening it reports the failure.
	lower, err := safefile.OpenPath(cache)
	if err != nil {
		return err
	}
	defer unix.Close(lower)
	upper, work, err := prepareUpper(lower, dir)
	if err != nil {
		return err
	}
	// A descriptor's path has none of the characters that separate the options.
	own, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(own)
	// Without volatile, each file that is copied up is synced, and the end of a session syncs the whole file system.
	options := fmt.Sprintf("userxattr,volatile,index=off,lowerdir=%s,upperdir=%s/%s,workdir=%[2]s/%[4]s", safefile.FDPath(lower), safefile.FDPath(own), upper, work)
	if err := unix.Mount("overlay", target, "overlay", overlayFlags, options); err != nil {
		return err
	}
	// With a work directory that it cannot use, the kernel mounts read-only.
	if err := unix.Access(target, unix.W_OK); err != nil {
		return errors.Join(err, unix.Unmount(target, unix.MNT_DETACH))
	}
	return nil
}

// prepareUpper returns the names of an overlay's two directories in dir. The changes belong to one lower directory:
// if the user has removed that, as tools do to clean a cache, they go too, since they may refer to its files.
func prepareUpper(lower int, dir string) (upper, work string, err error) {
	var st unix.Statx_t
	if err := unix.Statx(lower, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &st); err != nil {
		return "", "", err
	}
	upper, work = fmt.Sprintf("upper-%d-%d-%d", st.Ino, st.Btime.Sec, st.Btime.Nsec), "work"
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if e.Name() != upper { // A volatile mount leaves a mark in its work directory, which refuses the next.
			err = errors.Join(err, safefile.RemoveAll(path.Join(dir, e.Name())))
		}
	}
	return upper, work, errors.Join(err, os.MkdirAll(path.Join(dir, upper), 0o700), os.Mkdir(path.Join(dir, work), 0o700))
}
