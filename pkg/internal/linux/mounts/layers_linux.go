package mounts

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const overlayFlags = unix.MS_NOSUID | unix.MS_NODEV

// workName is the work directory of an overlay, beside its upper one.
const workName = "work"

// Layers mounts a session's layer over each cache, once and in the broker's own namespace. Every other
// namespace gets a bind of that one mount, since the kernel forbids two overlays with one upper directory.
type Layers struct {
	StateDir string

	mu      sync.Mutex
	mounted []*layered
	// err keeps every later namespace from being made.
	err error
}

// layered is a cache that is mounted.
type layered struct {
	cache, target string
	// overlaid is false if the target has only the layer's own files. refusal is then nil if the user has none.
	overlaid bool
	refusal  error
	// version is that of the user's directory when the overlay last looked.
	version safefile.Version
}

// Mount mounts those of a policy's layered caches that are not mounted yet.
// It returns the caches that no overlay could be mounted for, and that therefore lack the user's files.
func (l *Layers) Mount(p *policy.Policy) (refused map[string]error, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var added []*layered
	for _, r := range p.InForce(policy.Command) {
		if isIt := func(m *layered) bool { return m.cache == r.Path }; r.Layered && !slices.ContainsFunc(l.mounted, isIt) && !slices.ContainsFunc(added, isIt) {
			added = append(added, &layered{cache: r.Path, target: layeredDir(l.StateDir, r.Path)})
		}
	}
	if len(l.mounted) == 0 && len(added) > 0 {
		if err := mountNew("tmpfs", path.Dir(added[0].target), "mode=700"); err != nil {
			return nil, err
		}
	}
	// Each waits for the disk.
	var all sync.WaitGroup
	failures := make([]error, len(added))
	for i, m := range added {
		all.Go(func() {
			if err := m.mount(path.Join(p.Layer, "overlays", copyKey(m.cache))); err != nil {
				failures[i] = fmt.Errorf("cannot mount the layer over %s: %w", m.cache, err)
			}
		})
	}
	all.Wait()
	l.mounted = append(l.mounted, added...)
	l.err = errors.Join(l.err, errors.Join(failures...))
	refused = map[string]error{}
	for _, m := range l.mounted {
		if m.refusal != nil {
			refused[m.cache] = m.refusal
		}
	}
	return refused, l.err
}

// Refresh has each overlay forget the names that it has looked up, if the top of the user's directory has changed.
// It would otherwise go on showing parts of a cache that the user has cleaned.
func (l *Layers) Refresh() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.mounted {
		if m.overlaid && safefile.Versions(m.cache)[0] != m.version {
			m.version = safefile.Versions(m.cache)[0]
			_ = unix.Mount("", m.target, "", unix.MS_REMOUNT|overlayFlags, "") // The old names then stay.
		}
	}
}

// mount keeps the session's changes in dir.
func (m *layered) mount(dir string) error {
	// A cache that is a file is a lock, of which the session needs only one of its own.
	if safefile.IsRegular(m.cache) {
		return create(m.target, unix.S_IFREG|0o600)
	}
	_ = create(m.cache, unix.S_IFDIR|0o700) // Opening it reports the failure.
	m.version = safefile.Versions(m.cache)[0]
	upper, err := prepareUpper(m.cache, dir)
	if err := errors.Join(err, os.Mkdir(m.target, 0o700)); err != nil {
		return err
	}
	// An overlay takes milliseconds, and most of the caches of installed tools are empty. What one has written only another can read.
	if safefile.Exists(path.Join(dir, workName)) || !isEmpty(m.cache) {
		m.refusal = m.mountOverlay(dir, upper)
		m.overlaid = m.refusal == nil
	}
	if m.overlaid {
		return nil
	}
	return unix.Mount(path.Join(dir, upper), m.target, "", unix.MS_BIND, "")
}

func isEmpty(name string) bool {
	dir, err := safefile.OpenDir(name)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, err := dir.Names(1)
	return err == nil && len(names) == 0
}

func (m *layered) mountOverlay(dir, upper string) error {
	// A descriptor's path has none of the characters that separate the options.
	lower, err := safefile.OpenPath(m.cache)
	if err != nil {
		return err
	}
	defer unix.Close(lower)
	own, err := safefile.OpenPath(dir)
	if err != nil {
		return err
	}
	defer unix.Close(own)
	// Without volatile, each file that is copied up is synced, and the end of a session syncs the whole file system.
	// Such a mount leaves a mark, which refuses the next.
	if err := errors.Join(os.MkdirAll(path.Join(dir, workName), 0o700), os.RemoveAll(path.Join(dir, workName, "work", "incompat"))); err != nil {
		return err
	}
	options := fmt.Sprintf("userxattr,volatile,index=off,lowerdir=%s,upperdir=%s/%s,workdir=%[2]s/%[4]s", safefile.FDPath(lower), safefile.FDPath(own), upper, workName)
	if err := unix.Mount("overlay", m.target, "overlay", overlayFlags, options); err != nil {
		return err
	}
	// With a work directory that it cannot use, the kernel mounts read-only.
	if err := unix.Access(m.target, unix.W_OK); err != nil {
		return errors.Join(err, unix.Unmount(m.target, unix.MNT_DETACH))
	}
	return nil
}

// prepareUpper returns the name of the directory in dir that has the changes to a cache. They belong to one directory of the user's:
// if that has been removed, as tools do to clean a cache, they go too, since they may refer to its files.
func prepareUpper(cache, dir string) (upper string, err error) {
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, cache, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &st) // A missing one has a name too.
	upper = fmt.Sprintf("upper-%d-%d-%d", st.Ino, st.Btime.Sec, st.Btime.Nsec)
	if safefile.Exists(path.Join(dir, upper)) {
		return upper, nil
	}
	return upper, errors.Join(safefile.RemoveAll(dir), os.MkdirAll(path.Join(dir, upper), 0o700))
}
