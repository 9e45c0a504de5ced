package mounts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// source is a planned mount whose source file exists and is open.
type source struct {
	Mount
	fd   int
	id   fileID
	tree int // a detached copy, ready to attach
}

type sources []*source

func (ss sources) close() {
	for _, s := range ss {
		_ = unix.Close(s.fd)
		if s.tree > 0 {
			_ = unix.Close(s.tree)
		}
	}
}

// openSources opens the plan's sources as the broker sees them, and skips those
// that are missing.
func (p Plan) openSources() (sources, error) {
	var found sources
	for _, m := range p {
		if m.Make {
			err := create(m.Path, unix.S_IFDIR|0o700)
			if err != nil && !Absent(m.Path, err) && !errors.Is(err, unix.EROFS) {
				return found, fmt.Errorf("cannot make %s, which must exist to be protected: %w", m.Path, err)
			}
		}
		fd, err := Open(m.Source)
		if Absent(m.Source, err) {
			continue
		} else if err != nil {
			return found, fmt.Errorf("cannot open %s: %w", m.Source, err)
		}
		s := &source{Mount: m, fd: fd}
		found = append(found, s)
		s.id, _, err = inspect(fd)
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

// errReplaced means that a file was renamed or replaced while the mounts were being made.
var errReplaced = errors.New("it keeps being replaced")

// Enter moves the calling thread into a new mount namespace built from the plan.
// The thread must be locked, and must exit with its goroutine.
func (h *Host) Enter(p Plan) error {
	const tries = 5
	for try := 1; ; try++ {
		err := h.enter(p)
		if !errors.Is(err, errReplaced) || try == tries {
			return err
		}
		if err := unix.Setns(h.namespace, unix.CLONE_NEWNS); err != nil {
			return err
		}
	}
}

func (h *Host) enter(p Plan) error {
	if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("cannot make a mount namespace: %w", err)
	}
	found, err := p.openSources()
	defer found.close()
	// The trees are cloned first, while their sources are still writable and unmasked.
	if err == nil {
		err = h.cloneTrees(p, found)
	}
	if err == nil {
		err = setReadOnly(unix.AT_FDCWD, "/", unix.MOUNT_ATTR_NODEV)
	}
	if err != nil {
		return err
	}
	for _, s := range found {
		if err := s.attach(); err != nil {
			return fmt.Errorf("cannot mount %s: %w", s.Path, err)
		}
	}
	return found.makeMasksReadOnly(p)
}

// Remount brings an existing mount namespace back in line with the plan. It
// restores the mounts that were detached or became stale when files were
// replaced from outside, and adds those whose paths have appeared. The calling
// thread must be locked, and must exit with its goroutine.
func (h *Host) Remount(namespace int, p Plan) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	found, err := p.openSources()
	defer found.close()
	if err == nil {
		err = unix.Setns(namespace, unix.CLONE_NEWNS)
	}
	if err != nil {
		return err
	}
	var missing sources
	for _, s := range found {
		// A new mount hides the mounts below it, so those must be made again too.
		if slices.ContainsFunc(missing, func(l *source) bool { return policy.Linux.Within(s.Path, l.Path) }) || !s.checkMounted() {
			missing = append(missing, s)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := errors.Join(unix.Setns(h.namespace, unix.CLONE_NEWNS), h.cloneTrees(p, missing), unix.Setns(namespace, unix.CLONE_NEWNS)); err != nil {
		return err
	}
	// After a failure, the other paths must still be mounted.
	for _, s := range missing {
		if attachErr := s.attach(); attachErr != nil && !s.Synthetic && !errors.Is(attachErr, errReplaced) {
			err = errors.Join(err, fmt.Errorf("cannot mount %s: %w", s.Path, attachErr))
		}
	}
	return errors.Join(err, missing.makeMasksReadOnly(p))
}

// checkMounted reports whether the source is mounted at its path. If the mount
// shows a file that has since been replaced, it unmounts it first. Only a mount
// that widens access can be stale in that way.
func (s *source) checkMounted() bool {
	fd, err := Open(s.Path)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	id, mounted, err := inspect(fd)
	if err != nil || !mounted {
		return false
	}
	if stale := id != s.id && (s.Synthetic || s.Source != s.Path); !stale || s.Kind == Mask {
		return true
	}
	return unix.Unmount(FDPath(fd), unix.MNT_DETACH) != nil
}

// cloneTrees makes a detached mount tree for each source.
func (h *Host) cloneTrees(p Plan, found sources) (err error) {
	for _, s := range found {
		from := s.fd
		switch {
		case s.Kind != Mask:
		case s.id.isDir() && p.hasChildren(s.Mount):
			s.tree, err = tmpfs()
			if err != nil {
				return err
			}
			continue
		default:
			from, err = Open(h.empty(s.id.isDir()))
			if err != nil {
				return err
			}
		}
		s.tree, err = unix.OpenTree(from, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
		if from != s.fd {
			_ = unix.Close(from)
		}
		if err == nil && (s.Kind == Mask || s.Kind == ReadOnly) {
			err = setReadOnly(s.tree, "", 0)
		}
		if err != nil {
			return fmt.Errorf("cannot copy the mount of %s: %w", s.Source, err)
		}
	}
	return nil
}

func (s *source) attach() error {
	if s.Synthetic {
		// A private directory keeps the mount point after a revoke. The mode
		// makes a write to it fail, so that data does not end up there unnoticed.
		mode := uint32(unix.S_IFREG | 0o400)
		if s.id.isDir() {
			mode = unix.S_IFDIR | 0o500
		}
		if err := create(s.Path, mode); err != nil {
			return err
		}
	}
	target, err := Open(s.Path)
	switch {
	case Absent(s.Path, err) && s.Source != s.Path:
		return nil // There is no mount point for the source.
	case Absent(s.Path, err):
		return errReplaced
	case err != nil:
		return err
	}
	defer unix.Close(target)
	// If the file was swapped, the mount would leave the original unprotected.
	if id, _, err := inspect(target); err != nil || (id != s.id && !s.Synthetic && s.Source == s.Path) {
		return errors.Join(errReplaced, err)
	}
	err = unix.MoveMount(s.tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	if errors.Is(err, unix.ENOENT) {
		return errReplaced
	}
	return err
}

// makeMasksReadOnly finishes the masks that stayed writable so that mount points
// could be created in them.
func (ss sources) makeMasksReadOnly(p Plan) error {
	for _, s := range ss {
		if s.Kind == Mask && p.hasChildren(s.Mount) {
			if err := unix.MountSetattr(s.tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
				return fmt.Errorf("cannot make the mask of %s read-only: %w", s.Path, err)
			}
		}
	}
	return nil
}

// setReadOnly makes a mount and all its submounts read-only.
func setReadOnly(fd int, name string, extraAttrs uint64) error {
	return unix.MountSetattr(fd, name, unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | extraAttrs})
}

func tmpfs() (int, error) {
	fs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fs)
	if err := errors.Join(unix.FsconfigSetString(fs, "mode", "700"), unix.FsconfigCreate(fs)); err != nil {
		return 0, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, 0)
}

// hasChildren reports whether any mount lies inside m.
func (p Plan) hasChildren(m Mount) bool {
	inside := m.Path + "/"
	i, _ := slices.BinarySearchFunc(p, inside, func(other Mount, path string) int { return strings.Compare(other.Path, path) })
	return i < len(p) && strings.HasPrefix(p[i].Path, inside)
}
