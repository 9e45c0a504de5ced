package mounts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// source is a mount whose file exists.
type source struct {
	Mount
	fd   int
	id   identity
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

// find opens the plan's sources, in the broker's own view of the files.
func (p Plan) find() (sources, error) {
	var found sources
	for _, m := range p {
		if m.Make {
			if err := create(m.Path, unix.S_IFDIR|0o700); err != nil && !Absent(m.Path, err) && !errors.Is(err, unix.EROFS) {
				return found, fmt.Errorf("cannot make %s, which must exist to be guarded: %w", m.Path, err)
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

// errMoved means that a file was renamed or replaced while the mounts were being made.
var errMoved = errors.New("it keeps being replaced")

// Enter moves the calling thread, which must end with its goroutine, into a
// new mount namespace made by the plan.
func (h *Host) Enter(p Plan) error {
	const tries = 5
	for try := 1; ; try++ {
		if err := h.enter(p); !errors.Is(err, errMoved) || try == tries {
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
	found, err := p.find()
	defer found.close()
	// The copies come first, while their sources are still writable and uncovered.
	if err == nil {
		err = h.copy(p, found)
	}
	if err == nil {
		err = restrict(unix.AT_FDCWD, "/", unix.MOUNT_ATTR_NODEV)
	}
	if err != nil {
		return err
	}
	for _, s := range found {
		if err := s.attach(); err != nil {
			return fmt.Errorf("cannot mount %s: %w", s.Path, err)
		}
	}
	return found.seal(p)
}

// Mend puts back, in an open mount namespace, the mounts that fell off or went
// stale when files were replaced from outside, and adds those whose paths have
// appeared. The calling thread must end with its goroutine.
func (h *Host) Mend(namespace int, p Plan) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	found, err := p.find()
	defer found.close()
	if err == nil {
		err = unix.Setns(namespace, unix.CLONE_NEWNS)
	}
	if err != nil {
		return err
	}
	var lost sources
	for _, s := range found {
		// A new mount buries all that lay inside the old one.
		if slices.ContainsFunc(lost, func(l *source) bool { return policy.Linux.Within(s.Path, l.Path) }) || !s.inPlace() {
			lost = append(lost, s)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	if err := errors.Join(unix.Setns(h.namespace, unix.CLONE_NEWNS), h.copy(p, lost), unix.Setns(namespace, unix.CLONE_NEWNS)); err != nil {
		return err
	}
	// One failure must not cost the other paths their mounts.
	for _, s := range lost {
		if attachErr := s.attach(); attachErr != nil && !s.Synthetic && !errors.Is(attachErr, errMoved) {
			err = errors.Join(err, fmt.Errorf("cannot mount %s: %w", s.Path, attachErr))
		}
	}
	return errors.Join(err, lost.seal(p))
}

// inPlace also takes off a mount that shows a file which has since been
// replaced. Only a mount that widens can be in that state.
func (s *source) inPlace() bool {
	fd, err := Open(s.Path)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	id, mounted, err := inspect(fd)
	if err != nil || !mounted {
		return false
	}
	if stale := id != s.id && (s.Synthetic || s.Source != s.Path); !stale || s.Kind == Cover {
		return true
	}
	return unix.Unmount(ByFD(fd), unix.MNT_DETACH) != nil
}

// copy makes each source's detached tree.
func (h *Host) copy(p Plan, found sources) (err error) {
	for _, s := range found {
		from := s.fd
		switch {
		case s.Kind != Cover:
		case s.id.isDir() && p.holed(s.Mount):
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
		if err == nil && (s.Kind == Cover || s.Kind == ReadOnly) {
			err = restrict(s.tree, "", 0)
		}
		if err != nil {
			return fmt.Errorf("cannot copy the mount of %s: %w", s.Source, err)
		}
	}
	return nil
}

func (s *source) attach() error {
	if s.Synthetic {
		// A private directory keeps the mount point after a revoke. Its mode
		// has a write there refused, rather than go somewhere unexpected.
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
		return nil // there is nothing for the source to stand in for
	case Absent(s.Path, err):
		return errMoved
	case err != nil:
		return err
	}
	defer unix.Close(target)
	// A decoy must not take the mount that was meant for the real file.
	if id, _, err := inspect(target); err != nil || (id != s.id && !s.Synthetic && s.Source == s.Path) {
		return errors.Join(errMoved, err)
	}
	err = unix.MoveMount(s.tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	if errors.Is(err, unix.ENOENT) {
		return errMoved
	}
	return err
}

// seal makes read-only the covers that had mount points made in them.
func (ss sources) seal(p Plan) error {
	for _, s := range ss {
		if s.Kind == Cover && p.holed(s.Mount) {
			if err := unix.MountSetattr(s.tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
				return fmt.Errorf("cannot make the cover of %s read-only: %w", s.Path, err)
			}
		}
	}
	return nil
}

// restrict makes a mount, and all inside it, read-only.
func restrict(fd int, name string, also uint64) error {
	return unix.MountSetattr(fd, name, unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | also})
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

// holed reports whether any mount lies inside m.
func (p Plan) holed(m Mount) bool {
	inside := m.Path + "/"
	i, _ := slices.BinarySearchFunc(p, inside, func(other Mount, path string) int { return strings.Compare(other.Path, path) })
	return i < len(p) && strings.HasPrefix(p[i].Path, inside)
}
