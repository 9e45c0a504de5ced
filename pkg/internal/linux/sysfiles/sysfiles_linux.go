// Package sysfiles covers with copies the few system files that would not work
// as they are in a session's namespaces. The copies grant nothing: each holds
// only what the user can read anyway, and a mask still goes on top of it.
package sysfiles

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// copies maps the path of a file to the content that the session sees there.
type copies map[string]string

// Cover mounts the copies that this machine needs, which is usually none. The
// caller must be in the session's user and mount namespaces. scratch is a
// directory to make and remove again.
func Cover(scratch string) error {
	c := copies{}
	c.addResolver()
	c.addAccount()
	c.addSSHConfig()
	if len(c) == 0 {
		return nil
	}
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", scratch, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700"); err != nil {
		return err
	}
	var err error
	count := 0
	for path, content := range c {
		count++
		err = errors.Join(err, cover(path, filepath.Join(scratch, strconv.Itoa(count)), content))
	}
	// From here on a copy can be reached only at the path of its original.
	return errors.Join(err, unix.Unmount(scratch, unix.MNT_DETACH), os.Remove(scratch))
}

func cover(path, file, content string) error {
	err := os.WriteFile(file, []byte(content), 0o444)
	if err == nil {
		err = unix.Mount(file, path, "", unix.MS_BIND, "")
	}
	if err == nil {
		err = unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	if err != nil {
		return fmt.Errorf("cannot mount the session's copy of %s: %w", path, err)
	}
	return nil
}
