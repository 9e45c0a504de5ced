package mounts

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Every path in a policy was resolved when it was granted, so a symlink in it must have appeared since, and none is followed.

// Absent reports whether an error from safefile.OpenPath means that nothing in the session
// can reach name, as also when a FUSE server has ended. A directory of the user's own that refuses entry does not count:
// the session could change its mode back.
func Absent(name string, err error) bool {
	if !errors.Is(err, unix.EACCES) {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTCONN)
	}
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		var st unix.Stat_t
		if unix.Lstat(dir, &st) == nil {
			return int(st.Uid) != os.Getuid()
		}
	}
	return false
}

// fileID identifies a file and its type.
type fileID struct {
	device, inode uint64
	kind          uint16
}

func (id fileID) isDir() bool { return id.kind == unix.S_IFDIR }

// inspect returns a descriptor's file, and whether that is the root of a mount.
func inspect(fd int) (id fileID, mounted bool, err error) {
	var st unix.Statx_t
	err = unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &st)
	id = fileID{device: unix.Mkdev(st.Dev_major, st.Dev_minor), inode: st.Ino, kind: st.Mode & unix.S_IFMT}
	return id, st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0, err
}

// create makes a missing file or directory, and the directories above it, without following symlinks.
func create(name string, mode uint32) error {
	dir, err := safefile.OpenPath(path.Dir(name))
	if errors.Is(err, unix.ENOENT) {
		err = create(path.Dir(name), unix.S_IFDIR|0o700)
		if err == nil {
			dir, err = safefile.OpenPath(path.Dir(name))
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if mode&unix.S_IFMT == unix.S_IFDIR {
		err = unix.Mkdirat(dir, path.Base(name), mode&^unix.S_IFMT)
	} else {
		err = unix.Mknodat(dir, path.Base(name), mode, 0)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// MakeCaches makes again the writable directories that the rules ask to have made, and that have been removed.
func MakeCaches(rules []policy.Rule) {
	for _, r := range rules {
		if r.Kind == policy.Write && r.Make && errors.Is(unix.Access(r.Path, unix.F_OK), unix.ENOENT) {
			_ = create(r.Path, unix.S_IFDIR|0o700) // The tool that needs it reports that it is missing.
		}
	}
}
