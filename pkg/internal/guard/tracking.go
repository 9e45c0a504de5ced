package guard

import (
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// SaveTrackings adds to a repository's config what a session that has no copy of it could not.
func SaveTrackings(repo git.Repository, trackings []git.Tracking) error {
	path := repo.CommonDir + "/config"
	return filesync.Edit(path, gitLock(path), func(config []byte) ([]byte, error) { return git.AddTrackings(config, trackings) })
}
