package guard

import "github.com/nd7-dev/nd7/pkg/internal/linux/mounts"

// quarantine renames a file without following a symlink, and returns its new path or "".
func quarantine(name string) (to string) {
	mounts.QuarantineExisting([]string{name}, func(path string, err error) {
		if err == nil {
			to = path
		}
	})
	return to
}

// quarantineMissing does the broker's work once more, since that may have been killed.
func (g *Guard) quarantineMissing() { mounts.QuarantineExisting(g.missing, g.OnUnwanted) }
