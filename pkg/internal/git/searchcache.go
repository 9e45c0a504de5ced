package git

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const (
	// worthSaving is the number of listings that take longer than it takes to store them.
	worthSaving = 1000
	cacheAge    = 30 * 24 * time.Hour
	maxCache    = 1 << 30
)

// NewSearch returns a search that also looks for entries with some names. It need not list again what the project's last session has listed.
func NewSearch(stateDir, project string, names ...string) *Search {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q", project, names))
	s := &Search{names: names, cache: filepath.Join(stateDir, "searches", fmt.Sprintf("%.8x.gob", key))}
	if data, err := safefile.Read(s.cache, maxCache); err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&s.earlier) != nil {
		s.earlier = nil
	}
	return s
}

// Save stores the listings for the next session, and removes the old ones of other projects. A failure costs only time.
func (s *Search) Save() {
	var data bytes.Buffer
	dir := filepath.Dir(s.cache)
	if s.listings.Load() < worthSaving || gob.NewEncoder(&data).Encode(s.roots) != nil || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > cacheAge {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	_ = safefile.Write(s.cache, data.Bytes(), 0o600)
}
