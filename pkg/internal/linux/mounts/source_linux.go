package mounts

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// source is a planned mount whose source file exists and is open.
type source struct {
	Mount
	fd int
	id fileID
	// tree is a detached mount, ready to attach, or err is why there is none. fresh is true if it is a new tmpfs.
	tree  int
	err   error
	fresh bool
	// supersedes is true if it goes on top of an earlier policy's mount.
	supersedes bool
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

// openSources opens the plan's sources as the broker sees them. absent has the paths of those that are missing.
func (p Plan) openSources() (found sources, absent []string, err error) {
	for _, m := range p {
		if m.Make {
			err := create(m.Path, unix.S_IFDIR|0o700)
			if err != nil && !Absent(m.Path, err) && !errors.Is(err, unix.EROFS) {
				return found, nil, fmt.Errorf("cannot make %s, which must exist to be protected: %w", m.Path, err)
			}
		}
		s, err := openSource(m)
		switch {
		case err == nil:
			found = append(found, s)
		case Absent(m.Source, err) || (m.Listed && m.Kind != Writable): // A listing shows nothing that is not mounted.
			absent = append(absent, m.Path)
		default:
			return found, nil, fmt.Errorf("cannot open %s: %w", m.Source, err)
		}
	}
	return found, absent, nil
}

func openSource(m Mount) (*source, error) {
	fd, err := safefile.OpenPath(m.Source)
	if err != nil {
		return nil, err
	}
	id, _, err := inspect(fd)
	if err == nil && m.Kind == Listing && !id.isDir() {
		err = unix.ENOTDIR
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &source{Mount: m, fd: fd, id: id}, nil
}

// clone makes the source's detached mount.
func (h *Host) clone(s *source) (err error) {
	from := s.fd
	switch {
	case s.isListedSymlink():
		return nil
	case s.Kind == Listing:
		return s.makeTmpfs()
	case s.Kind == Mask:
		content := h.empty(s.id.isDir())
		if s.Content != "" && !s.id.isDir() {
			content = s.Content
		}
		if s.Unreadable {
			content = h.unreadable(s.id.isDir())
		}
		from, err = safefile.OpenPath(content)
		if err != nil {
			return err
		}
		defer unix.Close(from)
	}
	s.tree, err = unix.OpenTree(from, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	switch {
	case err != nil:
		return err
	case s.Kind == ReadOnly && s.Listed:
		return setReadOnly(s.tree, "", unix.MOUNT_ATTR_NODEV)
	case s.Kind == ReadOnly || s.Kind == Mask:
		return setReadOnly(s.tree, "", 0)
	}
	return nil
}

// makeTmpfs gives a listing its directory's mode.
func (s *source) makeTmpfs() error {
	var st unix.Stat_t
	if err := unix.Fstat(s.fd, &st); err != nil {
		return err
	}
	fs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fs)
	if err := errors.Join(unix.FsconfigSetString(fs, "mode", fmt.Sprintf("%o", st.Mode&0o7777)), unix.FsconfigCreate(fs)); err != nil {
		return err
	}
	s.tree, err = unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, 0)
	s.fresh = true
	return err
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
	target, err := safefile.OpenPath(s.Path)
	switch {
	case Absent(s.Path, err) && s.Source != s.Path:
		return nil // There is no mount point for the source.
	case Absent(s.Path, err):
		return ErrReplaced
	case err != nil:
		return err
	}
	defer unix.Close(target)
	// If the file was swapped, the mount would leave the original unprotected.
	// An earlier mask or symlink of nd7's still covers it.
	id, mounted, err := inspect(target)
	covered := mounted && (s.supersedes || s.Kind == Listing || (!id.isDir() && (s.Kind == Mask || id.kind == unix.S_IFLNK)))
	if err != nil || (id != s.id && !covered && !s.Synthetic && s.Source == s.Path) {
		return errors.Join(ErrReplaced, err)
	}
	err = unix.MoveMount(s.tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	if errors.Is(err, unix.ENOENT) {
		return ErrReplaced
	}
	return err
}

// setReadOnly makes a mount and all its submounts read-only.
func setReadOnly(fd int, name string, extraAttrs uint64) error {
	return unix.MountSetattr(fd, name, unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | extraAttrs})
}
