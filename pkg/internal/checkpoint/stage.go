package checkpoint

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// stage is a directory in which the new files of a root wait until all have been written, so that a full disk changes nothing.
type stage struct {
	safefile.Dir
	path string
	// reserve is the room that the steps need for directories and names.
	reserve int64
}

const reserveName = "reserve"

func (s *stage) remove() {
	s.Close()
	_ = safefile.RemoveAll(s.path) // The next undo tries again.
}

// stage writes the file of each step. One that the store has damaged fails alone, or with its unit.
func (r *restorer) stage() error {
	for i, step := range r.plan.Steps {
		const perName, perDirectory = 512, 4 << 10
		s, err := r.stageFor(r.rootOf(step.Path))
		if err != nil {
			return err
		}
		switch {
		case step.Old.is(File):
			r.staged[step.Path] = strconv.Itoa(i)
			s.reserve += perName
			err = errors.Join(r.ctx.Err(), r.write(s.Dir, r.staged[step.Path], step))
		case step.Old != nil:
			s.reserve += perDirectory
		}
		if errors.Is(err, objects.ErrDamaged) {
			r.fail(step, err)
		} else if err != nil {
			return fmt.Errorf("cannot write %s: %w", step.Path, withoutPath(err))
		}
	}
	for root, s := range r.stages {
		f, err := s.Create(reserveName)
		if err == nil {
			_, err = io.CopyN(f, rand.Reader, s.reserve) // Zeros might take no room.
			err = errors.Join(err, f.Close(), s.Remove(reserveName))
		}
		if err != nil {
			return fmt.Errorf("cannot write in %s: %w", root, withoutPath(err))
		}
	}
	return nil
}

// withoutPath returns an error that names no temporary file.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// stageFor returns a directory on the file system of a root. It lies in the store if it can, where no session reaches it.
func (r *restorer) stageFor(root string) (*stage, error) {
	if s := r.stages[root]; s != nil {
		return s, nil
	}
	dir := root
	if !r.plan.Now.root(root).is(Directory) {
		dir = filepath.Dir(root)
	}
	var theirs, ours unix.Stat_t
	path := dir + "/" + r.tempName()
	if unix.Lstat(dir, &theirs) == nil && unix.Stat(r.dir, &ours) == nil && theirs.Dev == ours.Dev {
		path = filepath.Join(safefile.Resolve("/", r.dir), "stage-"+strconv.Itoa(len(r.stages)))
	} else if dir == root {
		_, _ = r.descend(path) // This makes the root writable. If it fails, so does the next call.
	}
	_ = safefile.RemoveAll(path) // A killed undo may have left it.
	d, err := safefile.MakeRealDir(path)
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", root, withoutPath(err))
	}
	r.stages[root] = &stage{Dir: d, path: path, reserve: 32 << 10}
	return r.stages[root], nil
}

var zeros [64 << 10]byte

// write makes the new file of a step. It leaves a hole for each run of zeros, so a sparse file stays sparse.
func (r *restorer) write(d safefile.Dir, name string, s Step) error {
	f, err := d.Create(name)
	if err != nil {
		return err
	}
	var offset int64
	put := func(chunk []byte) (err error) {
		for part := range slices.Chunk(chunk, len(zeros)) {
			if err == nil && !bytes.Equal(part, zeros[:]) {
				_, err = f.WriteAt(part, offset)
			}
			offset += int64(len(part))
		}
		return err
	}
	e := s.Old
	err = r.plan.store.chunks(e, put)
	_ = f.Chown(int(e.UID), int(e.GID)) // Only root can give a file away.
	err = errors.Join(err, f.Truncate(e.Size), unix.Fchmod(int(f.Fd()), e.Mode))
	// Git trusts the times in an entry only if they are earlier than the index's own.
	if s.GitDir != "" && s.gitName() == indexName {
		at := unix.NsecToTimeval(e.Mtime - e.Mtime%1000)
		err = errors.Join(err, unix.Futimes(int(f.Fd()), []unix.Timeval{at, at}))
	}
	return errors.Join(err, f.Close())
}
