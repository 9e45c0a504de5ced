package mounts

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/spawn"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// ErrReplaced means that a file was renamed or replaced while the mounts were being made.
var ErrReplaced = errors.New("it keeps being replaced")

// batchSize bounds the descriptors that are open at once, which are two for each mount.
const batchSize = 64

// Namespace is a mount namespace with a read-only root. It is not safe for concurrent use.
type Namespace struct {
	// FD is for setns, and Inode is what /proc shows of its processes.
	FD    int
	Inode uint64
	// Incomplete is true once it lacks a mount that a new namespace would have.
	Incomplete bool

	host *Host
	// listed is what each entry of a listing shows.
	listed map[string]shown
	// listings has the device number of each listing's tmpfs.
	listings map[string]uint64
}

// shown identifies what a mount shows.
type shown struct {
	kind Kind
	id   fileID
}

// NewNamespace returns a namespace with no mount of a plan's yet. No process may enter it before Apply has succeeded.
func (h *Host) NewNamespace() (*Namespace, error) {
	n := &Namespace{host: h, listed: map[string]shown{}, listings: map[string]uint64{}}
	err := spawn.OnOwnThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("cannot make a mount namespace: %w", err)
		}
		if err := setReadOnly(unix.AT_FDCWD, "/", unix.MOUNT_ATTR_NODEV); err != nil {
			return err
		}
		n.FD, err = OpenNamespace()
		return err
	})
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if err := unix.Fstat(n.FD, &st); err != nil {
		return nil, errors.Join(err, unix.Close(n.FD))
	}
	n.Inode = st.Ino
	return n, nil
}

// Close lets the namespace end with its last process. This can take milliseconds.
func (n *Namespace) Close() { _ = unix.Close(n.FD) }

// Update describes one call of Apply.
type Update struct {
	Plan Plan
	// Previous is the plan of the policy that the namespace had until now, or nil if the policy is the same.
	Previous Plan
	// Project stays mounted when it is moved, since processes have it as their working directory.
	Project string
	// Changed are the paths at and below which the host may have changed.
	Changed []string
	// Current reports whether the plan still holds. It is asked after sources
	// are opened and before they are mounted, and false ends the call with ErrReplaced.
	Current func() bool
	// InUse is true if processes may be in the namespace. A failure then does not keep the other mounts from being made.
	InUse bool
}

// Apply brings the namespace in line with a plan. It makes the mounts that are
// missing, as they are after a file was replaced from outside, and replaces those
// that show a file which no longer has that path.
func (n *Namespace) Apply(u Update) error {
	a := &applier{Namespace: n, Update: u, remade: map[string]bool{}, writable: map[string]int{}}
	changed := map[string]bool{}
	for _, name := range u.Changed {
		changed[name] = true
	}
	todo := slices.DeleteFunc(slices.Clone(u.Plan), func(m Mount) bool {
		// The listings on the way to an entry come with it.
		_, made := n.listed[m.Path]
		return !below(m.Path, changed) && !below(m.Source, changed) && (made || m.Kind != Listing || !m.Listed)
	})
	var gone []string
	var dropped []string
	a.superseded, dropped = differences(u.Previous, u.Plan)
	for name, was := range n.listed {
		// What a revoke hides goes first, so that it is gone even if its mask cannot be made.
		if (below(name, changed) && !u.Plan.has(name)) || (a.superseded[name] && was.kind == ReadOnly) {
			gone = append(gone, name)
		}
	}
	if len(todo)+len(gone)+len(dropped) == 0 {
		return nil
	}
	slices.Sort(gone) // A listing takes its entries with it.
	return spawn.OnOwnThread(func() error { return a.run(todo, gone, dropped) })
}

// below reports whether a path, or a directory above it, is in a set.
func below(name string, set map[string]bool) bool {
	for ; name != "/" && !set[name]; name = path.Dir(name) {
		continue
	}
	return set[name]
}

// applier is one call of Apply. Its thread moves between the host's namespace, where it opens and clones sources, and the one that it changes.
type applier struct {
	*Namespace
	Update
	// remade has the paths of the mounts that this call makes, and superseded those at which an earlier policy's mount is.
	remade, superseded map[string]bool
	// writable has a writable descriptor of each listing that this call changes.
	writable map[string]int
	// unsealed are the new tmpfs mounts, which stay writable until their mount points are made.
	unsealed []int
	failures error
}

func (a *applier) enterHost() error { return unix.Setns(a.host.namespace, unix.CLONE_NEWNS) }

func (a *applier) enterTarget() error { return unix.Setns(a.FD, unix.CLONE_NEWNS) }

func (a *applier) run(todo Plan, gone, dropped []string) (err error) {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.finish()) }()
	for _, name := range gone {
		if err := a.removeEntry(name); err != nil {
			return err
		}
	}
	for _, name := range dropped {
		if err := a.drop(name); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(todo, batchSize) {
		if err := a.applyBatch(batch); err != nil {
			return err
		}
	}
	return a.failures
}

func (a *applier) finish() (err error) {
	for dir := range a.writable {
		a.closeListing(dir)
	}
	if len(a.unsealed) > 0 {
		err = a.enterTarget()
	}
	for _, fd := range a.unsealed {
		sealErr := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		if sealErr != nil && !errors.Is(sealErr, unix.EINVAL) { // With EINVAL it has been detached again.
			err = errors.Join(err, fmt.Errorf("cannot make a mask read-only: %w", sealErr))
		}
		_ = unix.Close(fd)
	}
	return err
}

func (a *applier) applyBatch(batch Plan) error {
	if err := a.enterHost(); err != nil {
		return err
	}
	found, absent, err := batch.openSources()
	defer found.close()
	if err != nil {
		return err
	}
	if !a.Current() {
		return ErrReplaced
	}
	for _, name := range absent {
		if err := a.removeEntry(name); err != nil {
			return err
		}
	}
	if err := a.enterTarget(); err != nil {
		return err
	}
	var missing sources
	for _, s := range found {
		// A new mount hides the mounts below it, so those must be made again too.
		s.supersedes = a.superseded[s.Path] || a.coversListing(s)
		if !a.InUse || s.supersedes || below(s.Path, a.remade) || !a.upToDate(s) {
			a.remade[s.Path] = true
			missing = append(missing, s)
		}
	}
	if err := a.enterHost(); err != nil {
		return err
	}
	for _, s := range missing {
		s.err = a.host.clone(s)
	}
	if err := a.enterTarget(); err != nil {
		return err
	}
	for _, s := range missing {
		if err := a.mount(s); err != nil {
			return err
		}
	}
	return nil
}

// upToDate reports whether the source is mounted at its path. If a mount there shows a replaced file, it unmounts that.
func (a *applier) upToDate(s *source) bool {
	if s.Listed {
		was, known := a.listed[s.Path]
		// What is in a mask or a listing does not depend on which file the host has.
		sameContent := was.id == s.id || ((s.Kind == Mask || s.Kind == Listing) && was.id.kind == s.id.kind)
		// A symlink is not mounted, so its inode number can have been reused.
		sameContent = sameContent && !s.isListedSymlink()
		return known && was.kind == s.Kind && sameContent
	}
	fd, err := safefile.OpenPath(s.Path)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	id, mounted, err := inspect(fd)
	if err != nil || !mounted {
		return false
	}
	if s.Kind == Listing {
		return id.device == a.listings[s.Path]
	}
	// Any mount moves with its file, and one that shows the file is no mask.
	if s.Kind == Mask && id == s.id {
		return false
	}
	// A mask moves with its file, and the new name may need the other kind of mask, which goes on top.
	if s.Kind == Mask && !s.id.isDir() && isUnreadable(fd) != s.Unreadable {
		return false
	}
	// The file itself goes on top of the symlink to a copy that has lost its mount point.
	if id.kind == unix.S_IFLNK && s.id.kind != unix.S_IFLNK {
		return false
	}
	stale := id != s.id && (s.Synthetic || s.Source != s.Path)
	if !stale || s.Kind == Mask {
		return true
	}
	// Unmounting would take the masks inside away from a process that is still there.
	return !a.Plan.masksBelow(s.Path) && unix.Unmount(safefile.FDPath(fd), unix.MNT_DETACH) != nil
}

func isUnreadable(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&0o777 == 0
}

// mount returns only an error that must end the call.
func (a *applier) mount(s *source) error {
	err := s.err
	if err == nil && s.Listed {
		err = a.attachEntry(s)
	} else if err == nil {
		err = s.attach()
	}
	if err == nil && s.fresh {
		id, _, _ := inspect(s.tree) // With no number, its entries are not made.
		a.listings[s.Path] = id.device
		a.closeListing(s.Path)
		a.unsealed = append(a.unsealed, s.tree)
		s.tree = 0
	}
	if err == nil {
		return nil
	}
	if s.Listed && errors.Is(err, unix.ENOENT) { // The kernel mounts no file that has lost its name.
		err = ErrReplaced
	}
	err = fmt.Errorf("cannot mount %s: %w", s.Path, err)
	switch {
	case s.Listed && s.Kind == ReadOnly && len(a.Plan.inside(s.Path)) == 0: // The entry is only missing.
	case !a.InUse:
		return err
	case s.Synthetic || errors.Is(err, ErrReplaced):
		a.Incomplete = true
	default:
		a.failures = errors.Join(a.failures, err)
	}
	return nil
}

func (p Plan) has(name string) bool {
	i := p.search(name)
	return i < len(p) && p[i].Path == name
}

// masksBelow reports whether a mask lies inside a directory.
func (p Plan) masksBelow(dir string) bool {
	return slices.ContainsFunc(p.inside(dir), func(m Mount) bool { return m.Kind == Mask || (m.Kind == Listing && !m.Listed) })
}

// hostMasksBelow counts only the masks that lie on the host's own files.
func (p Plan) hostMasksBelow(dir string) bool {
	return slices.ContainsFunc(p.inside(dir), func(m Mount) bool { return !m.Synthetic && (m.Kind == Mask || m.Kind == Listing) })
}

// inside returns the mounts that lie inside a directory.
func (p Plan) inside(dir string) Plan {
	const afterSlash = "0"
	return p[p.search(dir+"/"):p.search(dir+afterSlash)]
}

// search returns the index at which a path is, or would be.
func (p Plan) search(name string) int {
	i, _ := slices.BinarySearchFunc(p, name, func(m Mount, name string) int { return strings.Compare(m.Path, name) })
	return i
}
