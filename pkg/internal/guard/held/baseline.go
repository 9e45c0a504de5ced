package held

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Baseline is the accepted content of the files that a session compares. It is
// stored while the session runs, so that the next one can ask if nd7 is killed.
type Baseline struct {
	// Part names the comparison, of which a session can have several.
	Part             string
	Project, Session string
	// Paths are what is compared, and Files what was there.
	Paths []string
	Files Files
	// Reach says, from each path down to the next, whether the session can write there.
	Reach map[string]bool
	// Commits has the commit that each work tree had checked out, or "", by its top.
	Commits map[string]string
	// Stashes has the latest stash of each, likewise.
	Stashes map[string]string
}

// baselinePrefix begins the path of each session's file.
func (s Store) baselinePrefix(part, project string) string {
	return s.path("baselines", fmt.Sprintf("%s-%.8x-", part, sha256.Sum256([]byte(project))))
}

func (s Store) baselinePath(b Baseline) string {
	return s.baselinePrefix(b.Part, b.Project) + b.Session + ".gob"
}

// SaveBaseline stores a baseline, in place of the one that its session had for that part.
func (s Store) SaveBaseline(b Baseline) error {
	var data bytes.Buffer
	path := s.baselinePath(b)
	if err := errors.Join(gob.NewEncoder(&data).Encode(b), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return safefile.Write(path, data.Bytes(), 0o600)
}

// RemoveBaseline is called once all that differs from a baseline has been answered or stored.
func (s Store) RemoveBaseline(b Baseline) {
	_ = os.Remove(s.baselinePath(b)) // If it stays, the next session asks.
}

// RemoveBaselines removes all those of a project that has gone.
func (s Store) RemoveBaselines(project string) {
	dir, pattern := filepath.Split(s.baselinePrefix("*", project))
	names, _ := fs.Glob(os.DirFS(dir), pattern+"*") // The pattern is valid.
	for _, name := range names {
		_ = os.Remove(filepath.Join(dir, name)) // If it stays, the next session asks.
	}
}

// Baselines returns those of a project's sessions that are running or were killed, the oldest first.
func (s Store) Baselines(part, project string) (all []Baseline, failures error) {
	const maxSize = 1 << 30
	dir, prefix := filepath.Split(s.baselinePrefix(part, project))
	entries, _ := os.ReadDir(dir) // It is made with the first.
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), prefix) || filepath.Ext(e.Name()) != ".gob" {
			continue
		}
		var b Baseline
		path := filepath.Join(dir, e.Name())
		data, err := safefile.Read(path, maxSize)
		if err == nil {
			err = gob.NewDecoder(bytes.NewReader(data)).Decode(&b)
		}
		if err == nil {
			all = append(all, b)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, fmt.Errorf("cannot read %s, which says what an earlier session started with and which you can remove: %w", path, err))
		}
	}
	return all, failures
}

// ProjectPart is the Part for the project's own files that run later.
const ProjectPart = "project"

// Earlier returns the versions that one of a project's own files had before a change that the user has not accepted yet.
func (s Store) Earlier(project, path string) (versions [][]byte, err error) {
	baselines, err := s.Baselines(ProjectPart, project)
	for _, b := range baselines {
		if c := b.Files[path]; c.isRegular() {
			versions = append(versions, c.Data)
		}
	}
	// The baselines are read first, because an entry is stored before its baseline goes.
	entries, _ := s.List(func(e Entry) bool { return e.InEffect && e.Path == path }) // nd7 status reports one that is damaged.
	for _, e := range entries {
		if e.Before.isRegular() {
			versions = append(versions, e.Before.Data)
		}
	}
	return versions, err
}
