package mounts

import (
	"errors"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// differences compares the plan of an earlier policy with that of the present one. superseded has the paths whose mounts
// must be made anew, and dropped are the outermost mounts that must go and are not entries of a listing.
func differences(previous, now Plan) (superseded map[string]bool, dropped []string) {
	superseded = map[string]bool{}
	differing := map[string]bool{}
	for _, was := range previous {
		i := now.search(was.Path)
		switch {
		case was.Kind == Writable || was.Kind == Pin: // A grant to read changes neither.
			continue
		case !now.has(was.Path) || now[i].Listed != was.Listed:
			if !was.Listed && !below(path.Dir(was.Path), differing) {
				dropped = append(dropped, was.Path)
			}
		case now[i].Kind != was.Kind || (was.Kind == Mask && now[i].Unreadable != was.Unreadable):
			superseded[was.Path] = true
		default:
			continue
		}
		differing[was.Path] = true
	}
	return superseded, dropped
}

// coversListing reports whether a listing of an earlier policy has been moved, with its directory, to where a mask is planned.
func (a *applier) coversListing(s *source) bool {
	if a.Previous == nil || s.Kind != Mask || s.Listed {
		return false
	}
	fd, err := safefile.OpenPath(s.Path)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	id, mounted, err := inspect(fd)
	return err == nil && mounted && slices.Contains(slices.Collect(maps.Values(a.listings)), id.device)
}

// drop takes away what nd7 has mounted at a path.
func (a *applier) drop(name string) error {
	// Unmounting would take the masks inside away from a process that is still there.
	if a.Previous.hostMasksBelow(name) {
		a.superseded[name] = true
		return a.applyBatch(Plan{{Kind: Mask, Path: name, Source: name, Synthetic: true}})
	}
	if err := a.enterHost(); err != nil {
		return err
	}
	if !a.Current() {
		return ErrReplaced
	}
	if err := a.enterTarget(); err != nil {
		return err
	}
	a.forgetBelow(name)
	for {
		fd, err := safefile.OpenPath(name)
		if err == nil {
			err = errors.Join(unix.Unmount(safefile.FDPath(fd), unix.MNT_DETACH), unix.Close(fd))
		}
		// With EINVAL the path is no mount point, or one of the host's.
		if errors.Is(err, unix.EINVAL) || Absent(name, err) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
