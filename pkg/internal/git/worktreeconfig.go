package git

import (
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// worktreeConfig is the name of the config that only one work tree reads.
const worktreeConfig = "config.worktree"

func (r Repository) readsWorktreeConfig() bool {
	return r.format().last("extensions.worktreeconfig").isTrue()
}

// RemoveEmptyWorktreeConfigs removes what nd7 has made in a git directory and its work trees only so that
// a mount could protect it. The files stay if git would obey one that took their place.
func RemoveEmptyWorktreeConfigs(dir string) {
	if (Repository{CommonDir: dir}).readsWorktreeConfig() {
		return
	}
	for _, path := range append(directories(filepath.Join(dir, "worktrees")), dir) {
		if d, err := safefile.OpenRealDir(path); err == nil {
			removeIfEmpty(d, worktreeConfig)
			d.Close()
		}
	}
}

// removeIfEmpty holds git's lock, so that the user's git cannot fill the file meanwhile. A file that stays does no harm.
func removeIfEmpty(d safefile.Dir, name string) {
	lock, err := d.Create(name + ".lock")
	if err != nil {
		return
	}
	if _, err := d.Read(name, 0); err == nil {
		_ = d.Remove(name)
	}
	_ = lock.Close()
	_ = d.Remove(name + ".lock")
}
