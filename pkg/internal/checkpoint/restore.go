package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/fileflags"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

var (
	errChanged   = errors.New("it has changed since the plan was made")
	errOtherCase = errors.New("a name that differs only in case or accents is in its place; rename or remove that first")
)

// Failure is a step that could not be taken.
type Failure struct {
	Path string
	Err  error
}

// restorer takes the steps of a plan. Each replaces one name at once, so a kill leaves no half of a file.
type restorer struct {
	*Store
	ctx   context.Context
	roots []Root
	// open is the directories from the parent of a root down to the one that was last used.
	open []openDirectory
	// modes are those that directories get at the end. Until then their owner can write them.
	modes    map[string]uint32
	failures []Failure
}

type openDirectory struct {
	safefile.Dir
	path string
}

// Restore saves the present state as a checkpoint of the target's session, and then
// takes a plan's steps. It goes on after a step that fails. With an error it has changed nothing.
func (s *Store) Restore(ctx context.Context, plan Plan) ([]Failure, error) {
	alone, err := lock(ctx, filepath.Join(s.dir, listName), unix.LOCK_EX, 0)
	if err != nil {
		return nil, err
	}
	defer alone.Close()
	now := plan.Now
	now.Session, now.PID, now.Occasion, now.Target = plan.Target.Session, plan.Target.PID, BeforeUndo, plan.Target.Number
	if err := s.Save(now); err != nil {
		return nil, err
	}
	if err := s.Sync(now); err != nil {
		return nil, err
	}
	r := &restorer{Store: s, ctx: ctx, roots: plan.Target.Roots, modes: map[string]uint32{}}
	defer r.leave(0)
	r.run(plan.Steps)
	return r.failures, nil
}

// run removes first, which makes room, and frees a name that differs only in case. In a git directory
// the objects come before the refs that name them, and are removed last, so the repository stays whole.
func (r *restorer) run(steps []Step) {
	going := map[string]bool{} // These are the directories, outside object databases, that are taken away.
	for _, s := range steps {
		if s.clears() && s.New.Kind == Directory && (!s.IsObject() || s.Old != nil || going[filepath.Dir(s.Path)]) {
			going[s.Path] = true
		}
	}
	last := func(s Step) bool { return s.Old == nil && s.IsObject() && !going[filepath.Dir(s.Path)] }
	for _, s := range slices.Backward(steps) {
		if s.clears() && !last(s) {
			r.take(s, r.clear)
		}
	}
	early := func(s Step) bool { return s.Old.holds(Directory) || s.IsObject() }
	for _, first := range []bool{true, false} {
		for _, s := range steps {
			if s.Old != nil && early(s) == first {
				r.take(s, r.create)
			}
		}
	}
	if len(r.failures) == 0 {
		for _, s := range slices.Backward(steps) {
			if last(s) {
				r.take(s, r.clear)
			}
		}
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(r.modes))) {
		r.take(Step{Change: Change{Path: path}}, func(d safefile.Dir, name string, _ Step) error { return d.Chmod(name, r.modes[path]) })
	}
}

func (r *restorer) take(s Step, do func(d safefile.Dir, name string, s Step) error) {
	if len(r.failures) > 0 && slices.ContainsFunc(r.failures[max(0, len(r.failures)-8):], func(f Failure) bool { return within(s.Path, f.Path) }) {
		return
	}
	d, err := r.descend(s.Path)
	if err == nil {
		relock := unlock(d, filepath.Base(s.Path))
		err = do(d, filepath.Base(s.Path), s)
		relock()
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok { // That would name a temporary file.
		err = failure.Err
	}
	if err != nil {
		r.failures = append(r.failures, Failure{s.Path, err})
	}
}

// unlock lets a step change an entry of a directory, though either is locked as by `chflags uchg`.
// What is still there afterwards gets its flags back.
func unlock(d safefile.Dir, name string) (relock func()) {
	relockDir := fileflags.Unlock(int(d))
	var st unix.Stat_t
	if d.Stat(name, &st) != nil || fileflags.Of(&st)&fileflags.Locks == 0 {
		return relockDir
	}
	f, err := d.OpenFileOrDir(name)
	if err != nil { // The step fails, and says why.
		return relockDir
	}
	relockEntry := fileflags.Unlock(int(f.Fd()))
	return func() {
		relockEntry()
		_ = f.Close()
		relockDir()
	}
}

func (r *restorer) leave(keep int) {
	for _, d := range r.open[keep:] {
		d.Close()
	}
	r.open = r.open[:keep]
}

// descend opens the directory that holds a path, one name at a time.
func (r *restorer) descend(path string) (safefile.Dir, error) {
	root := r.roots[slices.IndexFunc(r.roots, func(root Root) bool { return within(path, root.Path) })].Path
	dir := filepath.Dir(path)
	keep := len(r.open)
	for keep > 1 && !within(dir, r.open[keep-1].path) {
		keep--
	}
	if keep > 0 && (r.open[0].path != filepath.Dir(root) || (keep > 1 && r.open[1].path != root)) {
		keep = 0
	}
	r.leave(keep)
	if keep == 0 {
		d, err := safefile.OpenRealDir(filepath.Dir(root))
		if err != nil {
			return d, err
		}
		r.open = append(r.open, openDirectory{d, filepath.Dir(root)})
	}
	for {
		at := r.open[len(r.open)-1]
		if at.path == dir {
			return at.Dir, nil
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(dir[len(at.path):], "/"), "/")
		next := filepath.Join(at.path, name)
		r.makeWritable(at.Dir, name, next)
		d, err := at.Enter(name)
		if err != nil {
			return d, fmt.Errorf("cannot enter %s: %w", next, err)
		}
		r.open = append(r.open, openDirectory{d, next})
	}
}

func (r *restorer) makeWritable(parent safefile.Dir, name, path string) {
	e, err := stat(parent, name)
	if err != nil || e.Kind != Directory || e.Mode&0o700 == 0o700 {
		return
	}
	defer unlock(parent, name)()
	if parent.Chmod(name, e.Mode|0o700) != nil {
		return
	}
	if _, known := r.modes[path]; !known {
		r.modes[path] = e.Mode
	}
}

// verify makes sure that a name still has what the checkpoint before the undo holds.
func (r *restorer) verify(d safefile.Dir, name string, want *Entry) error {
	e, err := stat(d, name)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err != nil:
		return nil
	case want == nil || e.Kind != want.Kind:
		// A volume that ignores case finds an entry by a name that it does not list.
		if names, err := d.Names(maxNames); err == nil && !slices.Contains(names, name) {
			return errOtherCase
		}
		return errChanged
	case e.evicted():
		return errEvicted
	case e.Kind == Directory || e.Kind == Special || e.status == want.status:
		return nil
	case e.Kind == Symlink:
		e.Target, err = d.Readlink(name)
	default: // Removing another hard link to a file changes its ctime.
		e.ID, err = r.hash(d, &e)
	}
	if err == nil && !same(&e, want) {
		err = errChanged
	}
	return err
}

func (r *restorer) hash(d safefile.Dir, e *Entry) (objects.ID, error) {
	defer permit(d, e, 0o400)()
	f, err := d.Open(e.Name, unix.O_RDONLY)
	if err != nil {
		return objects.ID{}, err
	}
	defer f.Close()
	content, err := objects.Hash(r.ctx, f, e.Size)
	return content.ID, err
}

// clears reports whether a step has to take something away, because a rename cannot or must not replace it.
func (s Step) clears() bool {
	return s.New != nil && (s.Old == nil || s.KeepAs != "" || (s.Old.Kind == Directory) != (s.New.Kind == Directory))
}

func (r *restorer) clear(d safefile.Dir, name string, s Step) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if s.KeepAs != "" {
		return r.moveAside(d, name, s)
	}
	if err := r.verify(d, name, s.New); err != nil {
		return err
	}
	flags := 0
	if s.New.Kind == Directory {
		flags = unix.AT_REMOVEDIR
		r.removeTransient(d, name, s)
	}
	if err := unix.Unlinkat(int(d), name, flags); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(r.modes, s.Path)
	return nil
}

// removeTransient removes what no step names from a directory that is going: the file of a killed undo, Finder's, and git's locks.
func (r *restorer) removeTransient(parent safefile.Dir, name string, s Step) {
	d, err := parent.Enter(name)
	if err != nil {
		return
	}
	defer d.Close()
	_ = d.Remove(r.tempName()) // Nearly always there is none.
	if hasFinder {
		_ = d.Remove(finderFile)
	}
	if s.GitDir == "" {
		return
	}
	names, _ := d.Names(maxNames) // Whatever stays makes the removal of the directory fail.
	for _, name := range names {
		if strings.HasSuffix(name, lockSuffix) {
			_ = d.Remove(name)
		}
	}
}

func (r *restorer) moveAside(d safefile.Dir, name string, s Step) error {
	kept := filepath.Base(s.KeepAs)
	for n := 2; ; n++ {
		if _, err := stat(d, kept); err != nil {
			break
		}
		kept = filepath.Base(s.KeepAs) + "-" + strconv.Itoa(n)
	}
	maps.DeleteFunc(r.modes, func(path string, _ uint32) bool { return within(path, s.Path) })
	return d.Rename(name, kept)
}

func (r *restorer) create(d safefile.Dir, name string, s Step) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if s.Old.Kind == Directory {
		return r.createDirectory(d, name, s)
	}
	temp := r.tempName()
	_ = d.Remove(temp) // A killed undo may have left it.
	var err error
	if s.Old.Kind == Symlink {
		err = unix.Symlinkat(s.Old.Target, int(d), temp)
	} else {
		err = r.write(d, temp, s.Old)
	}
	if err == nil {
		err = r.verify(d, name, s.New)
	}
	if err == nil {
		r.chown(d, temp, s.Old)
		err = d.Rename(temp, name)
	}
	if err != nil {
		_ = d.Remove(temp)
	}
	return err
}

// chown gives an entry its owner and group back, as far as this user may. It would clear a setuid bit, so write does it for files.
func (r *restorer) chown(d safefile.Dir, name string, e *Entry) {
	if e.Kind != File && e.Name != "" {
		_ = unix.Fchownat(int(d), name, int(e.UID), int(e.GID), unix.AT_SYMLINK_NOFOLLOW)
	}
}

func (r *restorer) createDirectory(d safefile.Dir, name string, s Step) error {
	err := unix.Mkdirat(int(d), name, 0o700)
	if err == nil {
		r.chown(d, name, s.Old)
	} else if e, _ := stat(d, name); e.Kind != Directory {
		return err
	}
	delete(r.modes, s.Path)
	if s.Old.Mode&0o700 != 0o700 {
		r.modes[s.Path] = s.Old.Mode
	}
	return d.Chmod(name, s.Old.Mode|0o700)
}

var zeros [64 << 10]byte

// write makes a new file. It leaves a hole for each run of zeros, so a sparse file stays sparse.
func (r *restorer) write(d safefile.Dir, name string, e *Entry) error {
	f, err := d.Create(name)
	if err != nil {
		return err
	}
	var offset int64
	err = r.objects.Chunks(e.content(), func(chunk []byte) (err error) {
		for part := range slices.Chunk(chunk, len(zeros)) {
			if err == nil && !bytes.Equal(part, zeros[:]) {
				_, err = f.WriteAt(part, offset)
			}
			offset += int64(len(part))
		}
		return err
	})
	_ = f.Chown(int(e.UID), int(e.GID)) // Only root can give a file away.
	return errors.Join(err, f.Truncate(e.Size), unix.Fchmod(int(f.Fd()), e.Mode), f.Close())
}
