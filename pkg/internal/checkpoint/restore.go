package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/fileflags"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

var (
	// ErrChanged means that a path no longer has what a step was planned for.
	ErrChanged   = errors.New("it has changed since the plan was made")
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
	ctx  context.Context
	plan Plan
	// open is the directories from the parent of a root down to the one that was last used.
	open []openDirectory
	// modes are those that directories get at the end. Until then their owner can write them.
	modes map[string]uint32
	// stages has the directory in which each root's new files wait, and staged the name there of each step's.
	stages map[string]*stage
	staged map[string]string
	// failed has the paths and the units of the steps that have failed.
	failed   map[string]bool
	failures []Failure
	span     Span
}

type openDirectory struct {
	safefile.Dir
	path string
}

// Restore saves the present state as a checkpoint of the target's session, writes all the new
// files aside, takes a plan's steps, and scans the result.
// It goes on after a step that fails. With an error it has changed nothing.
func (s *Store) Restore(ctx context.Context, plan Plan, scan ScanOptions) ([]Failure, error) {
	now := plan.Now
	now.Session, now.PID, now.Name = plan.Target.Session, plan.Target.PID, plan.Target.Name
	now.Occasion, now.Target = BeforeUndo, plan.Target.Number
	return s.carryOut(ctx, plan, scan, Span{Work: Undoing}, AfterUndo)
}

// carryOut saves the plan's present state, takes the steps in a span, and saves the result on some occasion.
func (s *Store) carryOut(ctx context.Context, plan Plan, scan ScanOptions, span Span, then Occasion) ([]Failure, error) {
	alone, err := lock(ctx, filepath.Join(s.dir, listName), unix.LOCK_EX, 0)
	if err != nil {
		return nil, err
	}
	defer alone.Close()
	for _, step := range plan.Steps {
		if path := step.Path + lockSuffix; step.locks() && safefile.Exists(path) {
			return nil, fmt.Errorf("%s exists; wait for git, or remove that file if none is running", path)
		}
	}
	now := plan.Now
	if err := s.Save(now); err != nil {
		return nil, err
	}
	r := &restorer{Store: s, ctx: ctx, plan: plan, modes: map[string]uint32{}, stages: map[string]*stage{}, staged: map[string]string{}, failed: map[string]bool{}}
	r.span = span
	r.span.ID, r.span.Begin = now.Number, safefile.Now()
	err = cmp.Or(s.Sync(now), r.renewSpan())
	if err == nil {
		err = r.stage()
	}
	if err == nil {
		r.run(plan.Steps)
	}
	r.finish()
	if err != nil {
		return nil, errors.Join(err, s.Forget(now.Number))
	}
	// This tells the undo's own changes from those that follow. Without it their times do.
	if after, err := s.Scan(context.WithoutCancel(ctx), scan); err == nil {
		after.Session, after.PID, after.Name = now.Session, now.PID, now.Name
		after.Occasion, after.Target, after.Follows = then, now.Target, now.Number
		_ = s.Save(after)
	}
	return r.failures, nil
}

// renewSpan records that the undo goes on for a moment longer. If it is killed, what changes after that is not its own.
func (r *restorer) renewSpan() error {
	const lease = time.Second
	if time.Until(r.span.End) > lease/2 {
		return nil
	}
	r.span.End = time.Now().Add(lease)
	return record(activityPath(r.dir, r.plan.Now.Session), r.span)
}

func (r *restorer) finish() {
	for _, s := range r.stages {
		s.remove()
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(r.modes))) {
		delete(r.failed, path)
		r.take(Step{Change: Change{Path: path}}, func(d safefile.Dir, name string, _ Step) error { return d.Chmod(name, r.modes[path]) })
	}
	r.leave(0)
	r.span.End = time.Now()
	_ = record(activityPath(r.dir, r.plan.Now.Session), r.span) // The lease ends by itself.
}

// run removes first, which frees a name that differs only in case, and takes a database's journals away before that changes.
// Objects come before the refs that name them, and those before the index, so a repository stays whole.
func (r *restorer) run(steps []Step) {
	for _, s := range slices.Backward(steps) {
		if s.clears() && (s.order == 0 || s.Old != nil) {
			s.order = 0 // What is in the way of one of git's files needs no lock.
			r.take(s, r.clear)
		}
	}
	rank := func(s Step) int {
		if s.Old.is(Directory) || s.IsObject() {
			return -1
		}
		return s.order
	}
	for _, s := range slices.SortedStableFunc(slices.Values(steps), func(a, b Step) int { return rank(a) - rank(b) }) {
		if s.Old != nil {
			r.take(s, r.create)
		} else if s.order > 0 {
			r.take(s, r.clear)
		}
	}
}

// locks reports whether git changes a file only while it has the file's lock.
func (s Step) locks() bool { return s.order > 0 && !strings.HasPrefix(s.gitName(), "logs/") }

func (r *restorer) take(s Step, do func(d safefile.Dir, name string, s Step) error) {
	if r.failed[s.unit] || r.failed[s.Path] || r.failed[filepath.Dir(s.Path)] {
		r.failed[s.Path] = true
		return
	}
	_ = r.renewSpan() // Without it, a later undo takes the step for the user's.
	d, err := r.descend(s.Path)
	name := filepath.Base(s.Path)
	if err == nil && s.locks() {
		// As in git, the lock becomes the file. One that a kill leaves therefore comes with a step that the next undo tries, and explains.
		if err = d.CreateWith(name+lockSuffix, nil); err == nil {
			defer func() {
				if err != nil || s.Old == nil {
					_ = d.Remove(name + lockSuffix) // It was made a moment ago.
				}
			}()
		}
	}
	if err == nil {
		relock := unlock(d, name)
		err = do(d, name, s)
		relock()
	}
	if err != nil {
		r.fail(s, err)
	}
}

func (r *restorer) fail(s Step, err error) {
	r.failures = append(r.failures, Failure{s.Path, withoutPath(err)})
	r.failed[s.Path] = true
	if s.unit != "" {
		r.failed[s.unit] = true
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

func (r *restorer) rootOf(path string) string {
	roots := r.plan.Now.Roots
	return roots[slices.IndexFunc(roots, func(root Root) bool { return within(path, root.Path) })].Path
}

// descend opens the directory that holds a path, one name at a time.
func (r *restorer) descend(path string) (safefile.Dir, error) {
	root := r.rootOf(path)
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
		return ErrChanged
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
		err = ErrChanged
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
	isJournal := s.unit != "" && s.unit != s.Path && s.unit == databaseOf(s.Path)
	return s.New != nil && (s.Old == nil || s.KeepAs != "" || isJournal || (s.Old.Kind == Directory) != (s.New.Kind == Directory))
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
	if s.Old.Kind == File {
		if err := r.verify(d, name, s.New); err != nil {
			return err
		}
		// Only a mount inside a root makes the rename fail so.
		if err := install(r.stages[r.rootOf(s.Path)].Dir, r.staged[s.Path], d, name, s); !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	temp := r.tempName()
	_ = d.Remove(temp) // A killed undo may have left it.
	var err error
	if s.Old.Kind == Symlink {
		err = unix.Symlinkat(s.Old.Target, int(d), temp)
	} else {
		err = r.write(d, temp, s)
	}
	if err == nil {
		err = r.verify(d, name, s.New)
	}
	if err == nil {
		r.chown(d, temp, s.Old)
		err = install(d, temp, d, name, s)
	}
	if err != nil {
		_ = d.Remove(temp)
	}
	return err
}

// install renames a new entry into its place.
func install(from safefile.Dir, temp string, d safefile.Dir, name string, s Step) error {
	if !s.locks() {
		return unix.Renameat(int(from), temp, int(d), name)
	}
	if err := unix.Renameat(int(from), temp, int(d), name+lockSuffix); err != nil {
		return err
	}
	return d.Rename(name+lockSuffix, name)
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
