package workspace

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/backend/confinedgit"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Repository is one that the project and the workspace both have.
type Repository struct {
	// Name is the relative path of its work tree.
	Name string
	// Commits are those that the workspace has checked out and the project has not, the oldest first.
	Commits []Commit

	// stranded are the workspace's other branches, tags and stash that have commits which the project lacks.
	stranded []string
	c        *Comparison
	ours     *projectRepository
	theirs   state
	// git has the project's objects, and those of Commits, which it has checked.
	git *confinedgit.Git
	// start is the commit from which the workspace was made, and mergeBase the one that the two sides have in common. Each may be "".
	start, mergeBase string
	// lacks has each of Commits.
	lacks map[string]bool
	// sinceStart leads from start to mergeBase, and brought from there to the workspace's commit.
	sinceStart, brought map[string]difference
	// applied is by the checkpoint of each apply.
	applied map[int]atApply
	// atStart has all of start, and firstIndex is the index then.
	atStart    map[string]difference
	firstIndex *git.Index
	// unmergeable is "", or a file of which nd7 cannot tell the base.
	unmergeable string
}

// Commit is one of the workspace's.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// state is a repository of the workspace as a checkpoint has it.
type state struct {
	gitDir string
	refs   *git.RefStore
	index  *git.Index
	// head is the commit that it has checked out, or "".
	head string
}

// atApply is a repository of the workspace as it was at an apply.
type atApply struct {
	head string
	// index is nil if it cannot be read.
	index *git.Index
	// since leads from head to mergeBase, unless the project lacks head.
	since map[string]difference
}

// stateAt returns the zero state if the checkpoint has no repository there.
func (c *Comparison) stateAt(at *checkpoint.Checkpoint, root string) (s state, err error) {
	if s.gitDir = c.versions.GitDirOf(at, root); s.gitDir == "" {
		return s, nil
	}
	if s.refs, err = git.ReadRefStore(c.versions.Snapshot(at, s.gitDir)); err != nil {
		return s, fmt.Errorf("%s: %w", s.gitDir, err)
	}
	_, s.head = s.refs.Head(s.refs)
	return s, nil
}

func (c *Comparison) findRepositories() error {
	roots, err := c.versions.WorkTrees(c.now)
	if err != nil {
		return err
	}
	for _, root := range roots {
		name := c.relative(root)
		theirs, err1 := c.stateAt(c.now, root)
		first, err2 := c.stateAt(c.first, root)
		if err := cmp.Or(err1, err2); err != nil {
			return err
		}
		project := git.At(filepath.Join(c.Origin, name))
		if theirs.gitDir == "" || first.gitDir == "" || !project.Verified() || c.store.Real(project.Root) != project.Root {
			was, _ := c.find(c.first, name+"/"+git.DotGit) // The two states have been read from it.
			if was == nil || theirs.head != first.head || (theirs.refs != nil && first.refs != nil && !maps.Equal(theirs.refs.Targets, first.refs.Targets)) {
				c.newRepositories = append(c.newRepositories, name)
			}
			continue
		}
		r := &Repository{Name: name, c: c, theirs: theirs, start: first.head, lacks: map[string]bool{}, applied: map[int]atApply{}}
		if err := r.open(project, first); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repository) open(project git.Repository, first state) (err error) {
	c := r.c
	if r.theirs.index, err = git.ReadIndex(c.versions.Snapshot(c.now, r.theirs.gitDir)); err != nil {
		return fmt.Errorf("%s: %w", r.theirs.gitDir, err)
	}
	r.firstIndex, _ = git.ReadIndex(c.versions.Snapshot(c.first, first.gitDir)) // Without it, files are compared with raw blobs.
	if r.ours, err = c.readRepository(project); err != nil {
		return fmt.Errorf("%s: %w", project.GitDir, err)
	}
	r.git, err = c.newGit(r.isSHA256())
	if err != nil {
		return err
	}
	c.Repositories = append(c.Repositories, r)
	r.git = r.git.Borrowing(project.CommonDir + "/objects")
	if shallow, err := r.ours.common.Read("shallow"); !errors.Is(err, fs.ErrNotExist) {
		if err := cmp.Or(err, r.git.Write("shallow", string(shallow))); err != nil {
			return err
		}
	}
	for _, step := range []func() error{r.checkObjects, func() error { return r.findStranded(first) }, r.findCommits, r.readHistory} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repository) readHistory() (err error) {
	if r.atStart, err = r.diff("", r.start, r.withTheirs()); err != nil {
		return err
	}
	if r.sinceStart, err = r.diff(r.start, r.mergeBase, r.withTheirs()); err != nil {
		return err
	}
	for _, a := range r.c.applications {
		s, err := r.c.stateAt(a.base, filepath.Join(r.c.Dir, r.Name))
		if err != nil {
			return err
		}
		then := atApply{head: s.head}
		if s.gitDir != "" {
			then.index, _ = git.ReadIndex(r.c.versions.Snapshot(a.base, s.gitDir)) // Without it, every file counts as touched by git.
		}
		if !r.lacks[then.head] {
			then.since, _ = r.diff(then.head, r.mergeBase, r.withTheirs()) // Git may have pruned the commit, which neither side then has.
		}
		r.applied[a.Base] = then
	}
	r.brought, err = r.diff(r.mergeBase, cmp.Or(r.theirs.head, r.mergeBase), r.git)
	return err
}

// withTheirs returns a git that has the workspace's objects too, unchecked. It sees no other part of the workspace.
func (r *Repository) withTheirs() *confinedgit.Git {
	return r.git.Borrowing(r.theirs.gitDir + "/objects")
}

// newTo returns the input with which git lists what some objects have, and no ref of the project does.
func (r *Repository) newTo(ids ...string) string {
	lines := slices.Clone(ids)
	for _, id := range r.ours.tips() {
		lines = append(lines, "^"+id)
	}
	return strings.Join(lines, "\n") + "\n"
}

// unkept returns those of some commits and tags that neither a ref of the project leads to, nor one more commit, which may be "".
func (r *Repository) unkept(ids []string, besides string) (map[string]bool, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	input := r.newTo(ids...)
	if besides != "" {
		input += "^" + besides + "\n"
	}
	out, err := r.withTheirs().Run(r.c.ctx, input, "rev-list", "--ignore-missing", "--objects", "--filter=tree:0", "--no-object-names", "--stdin")
	found := map[string]bool{}
	for id := range strings.FieldsSeq(out) {
		found[id] = true
	}
	return found, err
}

func (r *Repository) findStranded(first state) error {
	changed := maps.Clone(r.theirs.refs.Targets)
	maps.DeleteFunc(changed, func(name, id string) bool {
		isOwn := name == "refs/stash" || strings.HasPrefix(name, headsPrefix) || strings.HasPrefix(name, "refs/tags/")
		return !isOwn || !git.IsObjectID(id) || id == first.refs.Targets[name] || id == r.theirs.head
	})
	unkept, err := r.unkept(slices.Collect(maps.Values(changed)), r.theirs.head)
	r.stranded = slices.DeleteFunc(slices.Sorted(maps.Keys(changed)), func(name string) bool { return !unkept[changed[name]] })
	return err
}

// checkObjects refuses a directory of objects that leads git elsewhere, or in which it could wait for ever.
func (r *Repository) checkObjects() (failure error) {
	objects := r.theirs.gitDir + "/objects"
	err := r.c.versions.Compare(r.c.first, r.c.now, func(change checkpoint.Change) {
		leads := is(change.New, checkpoint.Symlink) || is(change.New, checkpoint.Special) || strings.EqualFold(change.Path, objects+"/info/alternates")
		if leads && change.New != nil && policy.Darwin.Within(change.Path, objects) { // A volume may ignore case.
			failure = fmt.Errorf("%s could lead git out of the workspace: remove it", change.Path)
		}
	})
	return cmp.Or(err, failure)
}

// findCommits copies the objects of the workspace's commits, and has git check each against its name.
// A workspace that has made no commit brings none, whatever the project has checked out since.
func (r *Repository) findCommits() error {
	if r.mergeBase = r.start; r.theirs.head == r.start || r.theirs.head == "" {
		return nil
	}
	ctx := r.c.ctx
	name, err := r.withTheirs().Run(ctx, r.newTo(r.theirs.head), "pack-objects", "--revs", "--quiet", "--non-empty", "incoming")
	if name = strings.TrimSpace(name); err == nil && name != "" {
		pack := "objects/pack/pack-" + name
		if _, err = r.git.Run(ctx, "", "index-pack", "--strict", "-o", pack+".idx", "incoming-"+name+".pack"); err == nil {
			err = r.git.Rename("incoming-"+name+".pack", pack+".pack")
		}
	}
	if err != nil {
		return err
	}
	// The project has the commits of a merge that is under way.
	ours := slices.DeleteFunc([]string{r.ours.head, r.ours.merging}, func(id string) bool { return id == "" })
	out, err := r.git.Run(ctx, "", slices.Concat([]string{"rev-list", "--reverse", "--topo-order", "--format=%s%x00", r.theirs.head, "--not"}, ours)...)
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(out, "\x00\n") {
		if id, subject, ok := strings.Cut(strings.TrimPrefix(entry, "commit "), "\n"); ok {
			r.Commits, r.lacks[id] = append(r.Commits, Commit{id, subject}), true
		}
	}
	if r.mergeBase = ""; len(ours) > 0 {
		out, err = r.git.Run(ctx, "", slices.Concat([]string{"merge-base", r.theirs.head}, ours)...)
		r.mergeBase = strings.TrimSpace(out)
	}
	if saidNo(err) {
		return nil
	}
	return err
}

// saidNo reports whether git has ended with 1, which is an answer and no failure.
func saidNo(err error) bool {
	exit, ok := errors.AsType[box.ExitError](err)
	return ok && exit.Status.ExitStatus() == 1
}

// difference is a name's entry in two trees. Either is zero where it is missing.
type difference struct{ from, to git.IndexStage }

// diff compares two commits or trees. "" stands for the empty tree.
func (r *Repository) diff(from, to string, with *confinedgit.Git) (map[string]difference, error) {
	if from == to {
		return nil, nil
	}
	out, err := with.Run(r.c.ctx, "", "diff-tree", "-r", "-z", r.orEmpty(from), r.orEmpty(to))
	if err != nil {
		return nil, err
	}
	return parseDiff(out), nil
}

// orEmpty returns the empty tree in place of "".
func (r *Repository) orEmpty(id string) string {
	const empty = "tree 0\x00"
	if r.isSHA256() {
		return cmp.Or(id, fmt.Sprintf("%x", sha256.Sum256([]byte(empty))))
	}
	return cmp.Or(id, fmt.Sprintf("%x", sha1.Sum([]byte(empty))))
}

func (r *Repository) isSHA256() bool { return len(cmp.Or(r.theirs.head, r.ours.head)) == 2*sha256.Size }

// inner returns a name as the repository has it.
func (r *Repository) inner(name string) string { return strings.TrimPrefix(name, r.Name+"/") }

// tracks reports whether either side's index has a name.
func (r *Repository) tracks(name string) bool {
	return r.theirs.index.Entry(r.inner(name)) != git.IndexEntry{} || r.ours.index.Entry(r.inner(name)) != git.IndexEntry{}
}
