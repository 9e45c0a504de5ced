package workspace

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
	"sync/atomic"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Comparison is what a workspace has that its project lacks. As in git, "ours" is the project, and "theirs" the workspace.
type Comparison struct {
	// Repositories are those that both have, the outer first.
	Repositories []*Repository
	// Files are in the order of their names.
	Files []*File

	*Workspace
	// newRepositories are the relative paths of those that only the workspace has.
	newRepositories []string
	ctx             context.Context
	read            *atomic.Int64
	// versions is the workspace's store of checkpoints. It has the content of every version here, the project's too.
	versions     *checkpoint.Store
	first, now   *checkpoint.Checkpoint
	applications []application
	// touched has the Files, and those that the workspace has changed and that need no merge.
	touched []*File
	// waiting has the workspace's held changes by their names, and listed the names in some directories of the project.
	waiting map[string][]held.Entry
	listed  map[string][]string
	// blobs has the content of those that git has been asked for.
	blobs map[string][]byte
	// session is what a session in the project would get, and limits are those of its checkpoints.
	session *compile.Result
	limits  checkpoint.Limits
}

// File is a path that the workspace has changed.
type File struct {
	// Name is relative.
	Name string
	// Base is the version that the two sides have last had in common.
	Base, Ours, Theirs *checkpoint.Entry
	// Left says why it is not applied, or is zero.
	Left Left

	// doubt is "", or says why a merge from Base may lack a part of the workspace's change. One from fullBase has all of it.
	doubt    string
	fullBase *checkpoint.Entry
	// rewritesUsers is true if the workspace has replaced most of the lines that the user had not committed.
	rewritesUsers bool
	// wasHeld is true if Theirs is a change that waits in the workspace for an answer.
	wasHeld bool
}

// Left is why a path stays in the workspace.
type Left struct {
	// Name is that of the file, or of the directory above it to which the reason applies.
	Name, Why string
	// Optional is true if it is applied when the user names it. Output is true if only a tool can have made it.
	Optional, Output bool
}

// Change returns the workspace's change.
func (f *File) Change() checkpoint.Change {
	return checkpoint.Change{Path: f.Name, Old: f.Base, New: f.Theirs}
}

// Pending reports whether the project lacks a change to a file.
func (f *File) Pending() bool {
	return f.Change().OfFile() && !same(f.Theirs, f.Ours) && !same(f.Theirs, f.Base)
}

// Leaves returns why an apply would not bring all of the workspace's change to a file, or false.
func (f *File) Leaves() (Left, bool) {
	if f.doubt != "" {
		return Left{Name: f.Name, Why: f.doubt}, true
	}
	return f.Left, f.Left.Why != "" && f.Pending()
}

// resolveDoubt has all of the workspace's change merged.
func (f *File) resolveDoubt() {
	if f.doubt != "" {
		f.Base, f.doubt = f.fullBase, ""
	}
}

func same(a, b *checkpoint.Entry) bool { return a.Digest() == b.Digest() }

func is(e *checkpoint.Entry, kind checkpoint.Kind) bool { return e != nil && e.Kind == kind }

func within(name, dir string) bool { return dir == "." || policy.Linux.Within(name, dir) }

// Compare reads the workspace, and those parts of the project that it has changed. It counts the files in read. The caller closes the result.
func (w *Workspace) Compare(ctx context.Context, read *atomic.Int64) (*Comparison, error) {
	c := &Comparison{Workspace: w, ctx: ctx, read: read, waiting: map[string][]held.Entry{}, listed: map[string][]string{}, blobs: map[string][]byte{}}
	for _, step := range []func() error{c.readProject, c.readCopy, c.readHeld, c.findRepositories, c.findFiles} {
		if err := step(); err != nil {
			c.Close()
			return nil, fmt.Errorf("cannot compare the workspace %s with its project: %w", w.Name, err)
		}
	}
	return c, nil
}

// Close releases all but the workspace.
func (c *Comparison) Close() {
	for _, r := range c.Repositories {
		r.git.Close()
	}
	if c.versions != nil {
		c.versions.Close()
	}
}

// Patch returns a file's change in git's format.
func (c *Comparison) Patch(f *File) (string, error) { return c.versions.Patch(f.Change(), f.Name) }

func (c *Comparison) readProject() error {
	m := c.store.Machine
	if m.Dir = c.Origin; !safefile.IsDir(c.Origin) || m.Real(c.Origin) != c.Origin {
		return fmt.Errorf("%s has been moved or removed: put it back, or take the workspace's files from %s", c.Origin, c.Dir)
	}
	settings, err := config.ForUndo(m, c.Origin)
	if err != nil {
		return err
	}
	options := settings.Options(c.Origin, nil)
	options.Reduced = options.Reduced || safefile.Exists(c.path(reducedName))
	c.limits = settings.UndoLimits()
	c.session, err = compile.Build(m, options)
	return err
}

func (c *Comparison) readCopy() (err error) {
	if c.versions, err = c.store.Checkpoints().Open(c.ctx, c.Dir); err != nil {
		return err
	}
	if c.first, err = c.versions.Get(c.Base); err != nil || c.first.Occasion != checkpoint.Base {
		return fmt.Errorf("the checkpoint of its first state is damaged or has been removed, and its files are in %s", c.Dir)
	}
	if err := c.readApplications(); err != nil {
		return err
	}
	c.now, err = c.scan(c.ctx, c.versions, checkpoint.ScanOptions{Base: c.first, Files: c.read})
	return err
}

func (c *Comparison) relative(path string) string {
	return cmp.Or(strings.TrimPrefix(strings.TrimPrefix(path, c.Dir), "/"), ".")
}

// isGitsOwn reports whether a name is, or lies in, a .git. A volume may ignore case.
func isGitsOwn(name string) bool {
	return strings.Contains(strings.ToLower("/"+name+"/"), "/"+git.DotGit+"/")
}

func (c *Comparison) findFiles() error {
	names := map[string]bool{}
	err := c.versions.Compare(c.first, c.now, func(change checkpoint.Change) { names[c.relative(change.Path)] = true })
	if err != nil {
		return err
	}
	// A file may be back at its first version, which the project no longer has.
	for _, a := range c.applications {
		for quoted := range a.Files {
			name, _ := strconv.Unquote(quoted) // nd7 has quoted it.
			names[name] = true
		}
	}
	for _, r := range c.Repositories {
		for _, differences := range []map[string]difference{r.sinceStart, r.brought} {
			for name := range differences {
				names[filepath.Join(r.Name, name)] = true
			}
		}
	}
	for name := range c.waiting {
		names[name] = true
	}
	sorted := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return name == "." || !filepath.IsLocal(name) || isGitsOwn(name) })
	for _, r := range c.Repositories {
		if err := r.prefetch(sorted); err != nil {
			return err
		}
	}
	ignoring := c.versions.Ignoring(c.now)
	for _, name := range sorted {
		f, err := c.file(name, ignoring)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if c.touched = append(c.touched, f); !same(f.Base, f.Theirs) || f.doubt != "" {
			c.Files = append(c.Files, f)
		}
	}
	c.followRenames()
	return nil
}

// find returns a version of the workspace's. It is that of a directory above the name, if that is not held.
func (c *Comparison) find(at *checkpoint.Checkpoint, name string) (*checkpoint.Entry, error) {
	return c.versions.Find(at, filepath.Join(c.Dir, name))
}

func (c *Comparison) file(name string, ignoring checkpoint.Ignoring) (f *File, err error) {
	f = &File{Name: name}
	f.Ours, err = c.ours(name)
	blocked := errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
	if blocked {
		f.Ours = nil
	} else if err != nil {
		return nil, err
	}
	if f.Theirs, err = c.versionAt(c.now, f); err != nil {
		return nil, err
	}
	if err := c.takeHeld(f); err != nil {
		return nil, err
	}
	if err := c.chooseBase(f); err != nil {
		return nil, err
	}
	f.Left = c.reasonToLeave(f, ignoring)
	if r := c.repositoryOf(name); r != nil && f.Theirs == nil && r.theirs.index.Entry(r.inner(name))[0].SkipsWorktree() {
		f.Theirs, f.Left = f.Base, Left{Name: name, Why: "a sparse checkout leaves it out"}
	}
	if blocked && f.Theirs != nil && f.Left.Why == "" && !c.makesRoomFor(name) {
		f.Left = Left{Name: name, Why: "the project has a file or a symlink in the place of its directory"}
	}
	if f.Left.Why != "" {
		f.resolveDoubt()
	}
	return f, nil
}

// ours returns the project's version of a file. A volume that ignores case would find another file under that name.
func (c *Comparison) ours(name string) (*checkpoint.Entry, error) {
	e, err := c.versions.AddFile(c.ctx, filepath.Join(c.Origin, name))
	for ; e != nil && err == nil && name != "."; name = filepath.Dir(name) {
		dir := filepath.Dir(name)
		if c.listed[dir] == nil {
			var entries []fs.DirEntry
			entries, err = safefile.ReadDir(filepath.Join(c.Origin, dir))
			for _, entry := range entries {
				c.listed[dir] = append(c.listed[dir], entry.Name())
			}
			slices.Sort(c.listed[dir])
		}
		if _, exact := slices.BinarySearch(c.listed[dir], filepath.Base(name)); !exact {
			return nil, err
		}
	}
	return e, err
}

// makesRoomFor reports whether the workspace has made a directory of the file that is above a name, and the project has left that file alone.
func (c *Comparison) makesRoomFor(name string) bool {
	return slices.ContainsFunc(c.Files, func(f *File) bool {
		return within(name, f.Name) && f.Ours != nil && !is(f.Ours, checkpoint.Directory) && same(f.Base, f.Ours)
	})
}

// repositoryOf returns the innermost that holds a name, or nil.
func (c *Comparison) repositoryOf(name string) *Repository {
	for _, r := range slices.Backward(c.Repositories) {
		if name != r.Name && within(name, r.Name) {
			return r
		}
	}
	return nil
}

const whyIgnored = "git ignores it"

func (c *Comparison) reasonToLeave(f *File, ignoring checkpoint.Ignoring) Left {
	path := filepath.Join(c.Origin, f.Name)
	left := Left{Name: f.Name}
	isDir := is(cmp.Or(f.Theirs, f.Base, f.fullBase), checkpoint.Directory)
	ignored, output := ignoring.Outermost(filepath.Join(c.Dir, f.Name), isDir)
	if r := c.repositoryOf(f.Name); ignored != "" && !f.wasHeld && (r == nil || !r.tracks(f.Name)) {
		left = Left{Name: c.relative(ignored), Why: whyIgnored, Optional: true, Output: output}
	}
	if i := slices.IndexFunc(c.newRepositories, func(root string) bool { return root != "." && within(f.Name, root) }); i >= 0 {
		left = Left{Name: c.newRepositories[i], Why: "it is a new repository or worktree", Optional: true, Output: left.Output}
	}
	for _, e := range []*checkpoint.Entry{f.Theirs, f.Ours, f.Base} {
		if e != nil && e.Skipped != checkpoint.Held {
			why := strings.TrimPrefix(left.Why+", and no checkpoint holds it ("+e.Skipped.String()+")", ", and ")
			return Left{Name: left.Name, Why: why, Output: left.Output || is(f.Theirs, checkpoint.Special)}
		}
	}
	if c.session.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: path, Directory: isDir}).Rule.Kind == policy.Hide {
		return Left{Name: f.Name, Why: "it is hidden from sessions, so no checkpoint can hold it", Output: left.Output}
	}
	if left.Why == "" {
		return Left{}
	}
	return left
}
