// Package treecopy copies a tree in parallel, with its modes and mtimes, and clones each file where the file
// system can. It opens the tree by descriptor and follows no symlink, so another program may change it meanwhile.
// It leaves out sockets, FIFOs, devices and what vanishes. Hard links become separate files.
package treecopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Method is what a Copier does with a file.
type Method int

const (
	// Measure only counts, and writes nothing.
	Measure Method = iota
	// Clone fails with ErrNoClone if a file cannot be cloned.
	Clone
	// CloneOrCopy copies such a file, and on Linux a small one too.
	CloneOrCopy
)

// ErrNoClone means that the file system cannot clone a file.
var ErrNoClone = errors.New("the file system cannot clone it")

// Counts are the entries that have been copied, and the room that the originals take.
type Counts struct{ Entries, Bytes atomic.Int64 }

// Copier copies trees. Only it may write where it copies to.
type Copier struct {
	Method Method
	Counts *Counts
	// Unreadable is told of each entry that is left out because it cannot be read. If it is nil, the copy fails instead.
	Unreadable func(path string)

	// workers counts the further goroutines.
	workers  atomic.Int32
	noClones atomic.Bool
}

// A Planner says how to copy a directory that has some names. It can return fs.SkipDir.
type Planner func(from, to string, names []string) (Plan, error)

// Plan is how one directory is copied. The zero Plan copies all of it.
type Plan struct {
	// Inner plans the subdirectories.
	Inner Planner
	// Omit says which entries are left out.
	Omit func(name string) bool
	// Turn orders the entries. The directory is listed again for each turn, from 0 to LastTurn.
	Turn     func(name string) int
	LastTurn int
	// Whole copies the directory anew until its names have stayed the same throughout.
	Whole bool
	// First and Last add to the copy before and after its entries. Last is not called by Measure.
	First, Last func() error
}

// place is a directory and its copy.
type place struct {
	from, to         safefile.Dir
	fromPath, toPath string
}

// Tree copies a directory, whose path must be real. If the copy exists, it adds to that. plan may be nil.
func (c *Copier) Tree(ctx context.Context, from, to string, plan Planner) (err error) {
	parent := place{fromPath: filepath.Dir(from), toPath: filepath.Dir(to), to: -1}
	if parent.from, err = safefile.OpenRealDir(parent.fromPath); err != nil {
		return err
	}
	defer parent.from.Close()
	if c.Method != Measure {
		if parent.to, err = safefile.OpenDir(parent.toPath); err != nil {
			return err
		}
		defer parent.to.Close()
	}
	if err := c.directory(ctx, parent, filepath.Base(from), filepath.Base(to), plan); err != nil {
		if unread, ok := errors.AsType[readError](err); ok {
			return fmt.Errorf("cannot read %s: %w", from, unread.error)
		}
		return err
	}
	return nil
}

// readError is a failure to read the original.
type readError struct{ error }

// outcome returns nil if the copy can go on without an entry.
func (c *Copier) outcome(p place, name string, err error) error {
	unread, ok := errors.AsType[readError](err)
	switch {
	case !ok:
		return err
	case errors.Is(unread.error, fs.ErrNotExist):
		return nil
	case c.Unreadable == nil, errors.Is(unread.error, unix.EMFILE), errors.Is(unread.error, unix.ENFILE):
		return fmt.Errorf("cannot read %s/%s: %w", p.fromPath, name, unread.error)
	}
	c.Unreadable(p.fromPath + "/" + name)
	return nil
}

func (c *Copier) directory(ctx context.Context, parent place, name, toName string, planner Planner) (err error) {
	p := place{fromPath: filepath.Join(parent.fromPath, name), toPath: filepath.Join(parent.toPath, toName)}
	if p.from, err = parent.from.Enter(name); err != nil {
		return readError{err}
	}
	defer p.from.Close()
	var st unix.Stat_t
	names, err := list(p.from, nil)
	if err := cmp.Or(err, unix.Fstat(int(p.from), &st)); err != nil {
		return readError{err}
	}
	var plan Plan
	if planner != nil {
		plan, err = planner(p.fromPath, p.toPath, names)
	}
	if errors.Is(err, fs.SkipDir) {
		return nil
	} else if err != nil {
		return err
	}
	if plan.Omit != nil {
		names = slices.DeleteFunc(names, plan.Omit)
	}
	c.count(&st)
	if c.Method == Measure {
		return c.fill(ctx, p, names, plan)
	}
	if err := unix.Mkdirat(int(parent.to), toName, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return writeError(p.toPath, err)
	}
	if p.to, err = parent.to.Enter(toName); err != nil {
		return writeError(p.toPath, err)
	}
	defer p.to.Close()
	if err := c.fill(ctx, p, names, plan); err != nil {
		return err
	}
	if plan.Last != nil {
		if err := plan.Last(); err != nil {
			return err
		}
	}
	return writeError(p.toPath, cmp.Or(setTime(parent.to, toName, &st), unix.Fchmod(int(p.to), permissions(&st))))
}

func list(d safefile.Dir, omit func(name string) bool) ([]string, error) {
	names, err := d.Names(math.MaxInt32)
	if omit != nil {
		names = slices.DeleteFunc(names, omit)
	}
	return names, err
}

func (c *Copier) fill(ctx context.Context, p place, names []string, plan Plan) (err error) {
	if plan.First != nil {
		if err := plan.First(); err != nil {
			return err
		}
	}
	if plan.Whole && c.Method != Measure {
		return c.fillWhole(ctx, p, names, plan)
	}
	for turn := 0; turn <= plan.LastTurn && err == nil; turn++ {
		if turn > 0 {
			if names, err = list(p.from, plan.Omit); err != nil {
				return readError{err}
			}
		}
		if plan.Turn != nil {
			names = slices.DeleteFunc(names, func(name string) bool { return plan.Turn(name) != turn })
		}
		err = c.entries(ctx, p, names, plan.Inner)
	}
	return err
}

func (c *Copier) fillWhole(ctx context.Context, p place, names []string, plan Plan) error {
	const maxTries = 100
	for range maxTries {
		if err := c.entries(ctx, p, names, plan.Inner); err != nil {
			return err
		}
		now, err := list(p.from, plan.Omit)
		if err != nil {
			return readError{err}
		}
		slices.Sort(names)
		slices.Sort(now)
		if slices.Equal(names, now) {
			return nil
		}
		for _, name := range names {
			if err := safefile.RemoveAll(p.toPath + "/" + name); err != nil {
				return err
			}
		}
		names = now
	}
	return fmt.Errorf("%s keeps changing", p.fromPath)
}

// entries stops at the first failure.
func (c *Copier) entries(ctx context.Context, p place, names []string, inner Planner) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	check := func(name string, err error) {
		if err := c.outcome(p, name, err); err != nil {
			fail(err)
		}
	}
	var others sync.WaitGroup
	var st unix.Stat_t
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		switch err := p.from.Stat(name, &st); {
		case err != nil:
			check(name, readError{err})
		case st.Mode&unix.S_IFMT != unix.S_IFDIR:
			check(name, c.leaf(ctx, p, name, &st))
		case c.workers.Add(1) <= maxWorkers:
			others.Go(func() {
				defer c.workers.Add(-1)
				check(name, c.directory(ctx, p, name, name, inner))
			})
		default:
			c.workers.Add(-1)
			check(name, c.directory(ctx, p, name, name, inner))
		}
	}
	others.Wait()
	return context.Cause(ctx)
}

// maxWorkers is more than there are cores, since some only wait for their subdirectories.
var maxWorkers = int32(min(4*runtime.GOMAXPROCS(0), 16))

func (c *Copier) count(st *unix.Stat_t) {
	c.Counts.Entries.Add(1)
	c.Counts.Bytes.Add(room(st))
}
