package layers

import "golang.org/x/sys/unix"

// cloneTree makes a directory whose files share their blocks with those of another. It follows no symlink.
func cloneTree(from, to string) error { return unix.Clonefile(from, to, unix.CLONE_NOFOLLOW) }
