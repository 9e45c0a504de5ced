package layers

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// measureEvery is how long Evict goes by a layer's recorded size, although the layer has been used since.
const measureEvery = time.Hour

// layerName matches the names that Path gives.
var layerName = lazy.Regexp(`^[\w-]*-[0-9a-f]{16}-\d+$`)

// Info describes a layer.
type Info struct {
	Dir, Project string
	Used         time.Time
	Size         int64
}

// List returns the layers, the most recently used first. It measures each that has been used since it was last measured.
func (s Store) List() []Info { return s.list(0) }

func (s Store) list(measureAfter time.Duration) (all []Info) {
	entries, _ := os.ReadDir(s.Dir) // There may be none yet.
	for _, e := range entries {
		dir := filepath.Join(s.Dir, e.Name())
		used := modified(dir, lockName)
		if !e.IsDir() || !layerName().MatchString(e.Name()) || used.IsZero() {
			continue
		}
		if measured := modified(dir, sizeName); !measured.After(used) && time.Since(measured) >= measureAfter {
			_ = safefile.Write(filepath.Join(dir, sizeName), strconv.AppendInt(nil, measure(dir), 10), 0o600) // The old size then stands.
		}
		project, _ := safefile.Read(filepath.Join(dir, lockName), unix.PathMax)
		all = append(all, Info{Dir: dir, Project: string(project), Used: used, Size: recordedSize(dir)})
	}
	slices.SortFunc(all, func(a, b Info) int { return b.Used.Compare(a.Used) })
	return all
}

// modified returns the zero time for a missing entry.
func modified(dir, name string) time.Time {
	info, err := os.Lstat(filepath.Join(dir, name))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func recordedSize(dir string) int64 {
	text, _ := safefile.Read(filepath.Join(dir, sizeName), 1<<10)
	size, _ := strconv.ParseInt(string(text), 10, 64) // A new layer has none.
	return size
}

// measure returns the space that a layer takes. A clone that has not been changed takes none.
func measure(dir string) (size int64) {
	cloned := modified(dir, clonedName)
	_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
		var st unix.Stat_t
		if unix.Lstat(name, &st) == nil && time.Unix(0, safefile.VersionOf(&st).Changed).After(cloned) {
			size += st.Blocks * 512
		}
		return nil
	})
	return size
}

// Evict removes the layers that are too old, and then the least recently used until the rest fit. It leaves
// each that a session has. It can be stopped at any moment, and the next call goes on from there.
func (s Store) Evict() (err error) {
	all := s.list(measureEvery)
	var total int64
	for _, info := range all {
		total += info.Size
	}
	for _, info := range slices.Backward(all) {
		if total <= s.MaxSize && time.Since(info.Used) <= s.MaxAge {
			break
		}
		if l, err := lock(info.Dir); err == nil && l.discard() == nil {
			total -= info.Size
		}
	}
	entries, _ := os.ReadDir(s.Dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), trashPrefix) {
			err = errors.Join(err, safefile.RemoveAll(filepath.Join(s.Dir, e.Name())))
		}
	}
	return err
}
