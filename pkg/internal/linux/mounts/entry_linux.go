package mounts

import (
	"errors"
	"maps"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// stagingName is the name under which an entry of a listing is prepared while processes can look.
const stagingName = ".nd7-new"

// attachEntry adds or replaces an entry of a listing. A process sees the old entry or the new one, and nothing in between.
func (a *applier) attachEntry(s *source) error {
	dir := path.Dir(s.Path)
	listing, err := a.openListing(dir)
	if err != nil {
		return err
	}
	name := path.Base(s.Path)
	staged := a.InUse && !a.remade[dir]
	if staged {
		name = stagingName
	}
	err = s.createEntry(listing, name)
	if err == nil && s.tree > 0 {
		err = unix.MoveMount(s.tree, "", unix.AT_FDCWD, path.Join(dir, name), unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if staged || err != nil {
		err = errors.Join(err, a.fromHost(func() error { return publish(listing, name, path.Base(s.Path), err == nil) }))
	}
	if err != nil {
		return err
	}
	if staged {
		a.forget(s.Path)
	}
	a.listed[s.Path] = shown{s.Kind, s.id}
	return nil
}

// publish renames a prepared entry to its final name, or else removes it.
func publish(listing int, prepared, final string, ready bool) error {
	if !ready {
		return unlink(listing, prepared)
	}
	err := unix.Renameat(listing, prepared, listing, final)
	if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOTDIR) {
		err = errors.Join(unlink(listing, final), unix.Renameat(listing, prepared, listing, final))
	}
	return err
}

// createEntry makes a mount point of the source's own type, which is what readdir reports. A symlink needs no mount.
func (s *source) createEntry(listing int, name string) error {
	switch {
	case s.id.isDir():
		return unix.Mkdirat(listing, name, 0o500)
	case s.isListedSymlink():
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(s.fd, "", target)
		if err != nil {
			return err
		}
		return unix.Symlinkat(string(target[:n]), listing, name)
	case s.Kind != Mask && (s.id.kind == unix.S_IFSOCK || s.id.kind == unix.S_IFIFO):
		return unix.Mknodat(listing, name, uint32(s.id.kind), 0)
	default:
		return unix.Mknodat(listing, name, unix.S_IFREG|0o400, 0)
	}
}

// isListedSymlink is also true of a hidden one. What it leads to shows only if that has a visible path.
func (s *source) isListedSymlink() bool {
	return s.Listed && s.id.kind == unix.S_IFLNK
}

// removeEntry takes a path out of its listing, if it is in one, and leaves the thread in the host's namespace.
func (a *applier) removeEntry(name string) error {
	was, known := a.listed[name]
	// A directory that was moved away keeps its old path too, so that the masks
	// in it can be restored for the processes that are still there.
	if !known || (was.kind != Listing && was.id.isDir() && a.Plan.masksBelow(name)) || policy.Linux.Within(a.Project, name) {
		return nil
	}
	if err := a.enterTarget(); err != nil {
		return err
	}
	listing, openErr := a.openListing(path.Dir(name))
	if err := a.enterHost(); err != nil {
		return err
	}
	if openErr == nil && unlink(listing, path.Base(name)) != nil {
		a.Incomplete = true
	}
	a.forget(name)
	return nil
}

func (a *applier) forget(name string) {
	was := a.listed[name]
	delete(a.listed, name)
	if was.id.isDir() {
		a.forgetBelow(name)
	}
}

func (a *applier) forgetBelow(dir string) {
	for listing := range a.listings {
		if policy.Linux.Within(listing, dir) {
			delete(a.listings, listing)
			maps.DeleteFunc(a.listed, func(entry string, _ shown) bool { return policy.Linux.Within(entry, listing) })
		}
	}
}

// fromHost calls f from the host's namespace. Only from there can a mount point be renamed or
// removed. The kernel then detaches its mounts together, so that none is uncovered.
func (a *applier) fromHost(f func() error) error {
	if err := a.enterHost(); err != nil {
		return err
	}
	return errors.Join(f(), a.enterTarget())
}

func unlink(dir int, name string) error {
	err := unix.Unlinkat(dir, name, 0)
	if errors.Is(err, unix.EISDIR) {
		err = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// openListing returns a descriptor through which a listing can be changed, although its own mount is read-only.
func (a *applier) openListing(dir string) (int, error) {
	if fd, ok := a.writable[dir]; ok {
		return fd, nil
	}
	fd, err := safefile.OpenPath(dir)
	if err != nil {
		return 0, err
	}
	// If the listing has fallen off, the path leads to the user's own directory, which must never be changed.
	if id, _, err := inspect(fd); err != nil || id.device != a.listings[dir] {
		return 0, errors.Join(ErrReplaced, unix.Close(fd))
	}
	if !a.remade[dir] {
		readOnly := fd
		fd, err = unix.OpenTree(readOnly, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
		_ = unix.Close(readOnly)
		if err != nil {
			return 0, err
		}
		if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return 0, errors.Join(err, unix.Close(fd))
		}
	}
	a.writable[dir] = fd
	return fd, nil
}

func (a *applier) closeListing(dir string) {
	if fd, open := a.writable[dir]; open {
		_ = unix.Close(fd)
		delete(a.writable, dir)
	}
}
