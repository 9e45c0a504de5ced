package mounts

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// CoverOrigin mounts a workspace over its origin in the calling process's namespace, so that no other namespace can get the origin from there.
// The mount stays with the directory, and not with its path, so covered reports whether that path still leads to the workspace.
func CoverOrigin(w *policy.Workspace) (covered func() bool, err error) {
	s, err := openSource(Mount{Kind: Writable, Path: w.Origin, Source: w.Dir})
	if err != nil {
		return nil, fmt.Errorf("cannot open the workspace %s: %w", w.Dir, err)
	}
	defer sources{s}.close()
	origin, err := safefile.OpenPath(w.Origin)
	if err == nil {
		defer unix.Close(origin)
		err = new(Host).clone(s)
	}
	if err == nil {
		err = unix.MoveMount(s.tree, "", origin, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot mount the workspace at %s: %w", w.Origin, err)
	}
	return func() bool { return hasID(w.Origin, s.id) }, nil
}
