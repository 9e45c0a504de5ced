package guard

import (
	"bytes"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// SaveTrackings adds to a repository's config what a session that has no copy of it could not. One that would redirect a push is held.
func (g *Guard) SaveTrackings(repo git.Repository, trackings []git.Tracking) (err error) {
	path := repo.CommonDir + "/config"
	g.loop.Do(func() {
		err = filesync.Edit(path, gitLock(path), func(config []byte) ([]byte, error) {
			for _, t := range trackings {
				wanted, err := git.AddTracking(config, t)
				if err != nil {
					return nil, err
				}
				if config, err = g.copies.filter(path).Harmless(config, wanted); err != nil {
					return nil, err
				}
				if !bytes.Equal(config, wanted) {
					g.Held.Hold(path+" "+t.Branch, configChange(path, config, wanted))
				}
			}
			return config, nil
		})
	})
	g.Held.Ask()
	return err
}
