package workspace

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/backend/confinedgit"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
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
	// mergeBase is the commit that the two sides have in common, or "".
	mergeBase string
	// sinceBase has, for each checkpoint from which files are merged, what differs between its commit and mergeBase.
	// behind is true for each whose commit the project lacks.
	sinceBase map[int]map[string]difference
	behind    map[int]bool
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
			if was == nil || theirs.head != first.head {
				c.newRepositories = append(c.newRepositories, name)
			}
			continue
		}
		r := &Repository{Name: name, c: c, theirs: theirs, sinceBase: map[int]map[string]difference{}, behind: map[int]bool{}}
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
	if err := r.findStranded(first); err != nil {
		return err
	}
	// A workspace that has made no commit brings none, whatever the project has checked out since.
	r.mergeBase = r.theirs.head
	if r.theirs.head != first.head && r.theirs.head != "" {
		if err := r.findCommits(); err != nil {
			return err
		}
	}
	bases := []*checkpoint.Checkpoint{c.first}
	for _, a := range c.applications {
		bases = append(bases, a.base)
	}
	for _, base := range bases {
		then, err := c.stateAt(base, filepath.Join(c.Dir, r.Name))
		if err == nil && r.theirs.head != "" {
			r.sinceBase[base.Number], err = r.diff(then.head, r.mergeBase, r.withTheirs())
		}
		if err != nil {
			return err
		}
		r.behind[base.Number] = slices.ContainsFunc(r.Commits, func(commit Commit) bool { return commit.ID == then.head })
	}
	return nil
}

// newGit returns an empty repository, where no session reaches it. It merges as the project's own attributes say.
func (c *Comparison) newGit(isSHA256 bool) (*confinedgit.Git, error) {
	if err := os.MkdirAll(c.scratch(), 0o700); err != nil {
		return nil, err
	}
	g, err := confinedgit.New(c.store.Installation, confinedgit.Options{Policy: &c.session.Policy, Private: c.path(""), Temp: c.scratch(), SHA256: isSHA256})
	if err != nil {
		return nil, err
	}
	// Files are merged without the rest of their directories, so git could not tell where one has gone.
	return g.With("GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=merge.directoryRenames", "GIT_CONFIG_VALUE_0=false",
		"GIT_CONFIG_KEY_1=core.attributesFile", "GIT_CONFIG_VALUE_1="+c.Origin+"/.gitattributes"), nil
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

// isKept reports whether a ref of the project, or one of some other commits, has a commit.
func (r *Repository) isKept(id string, also ...string) (bool, error) {
	input := r.newTo(id)
	for _, other := range also {
		if other != "" {
			input += "^" + other + "\n"
		}
	}
	out, err := r.withTheirs().Run(r.c.ctx, input, "rev-list", "--ignore-missing", "--max-count=1", "--stdin")
	return out == "", err
}

func (r *Repository) findStranded(first state) error {
	if err := r.checkObjects(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.theirs.refs.Targets)) {
		id := r.theirs.refs.Targets[name]
		isOwn := name == "refs/stash" || strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/")
		if !isOwn || !git.IsObjectID(id) || id == first.refs.Targets[name] || id == r.theirs.head {
			continue
		}
		kept, err := r.isKept(id, r.theirs.head)
		if err != nil {
			return err
		}
		if !kept {
			r.stranded = append(r.stranded, name)
		}
	}
	return nil
}

// checkObjects refuses a directory of objects that leads git elsewhere, or in which it could wait for ever.
func (r *Repository) checkObjects() (failure error) {
	objects := r.theirs.gitDir + "/objects"
	err := r.c.versions.Compare(r.c.first, r.c.now, func(change checkpoint.Change) {
		leads := is(change.New, checkpoint.Symlink) || is(change.New, checkpoint.Special) || change.Path == objects+"/info/alternates"
		if leads && change.New != nil && within(change.Path, objects) {
			failure = fmt.Errorf("%s could lead git out of the workspace: remove it", change.Path)
		}
	})
	return cmp.Or(err, failure)
}

// findCommits copies the objects of the workspace's commits, and has git check each against its name.
func (r *Repository) findCommits() error {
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
			r.Commits = append(r.Commits, Commit{id, subject})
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

// stageOf returns what git would record of a version, if no filter changed it. That of a directory is zero.
func (c *Comparison) stageOf(e *checkpoint.Entry, isSHA256 bool) git.IndexStage {
	if e == nil || e.Kind == checkpoint.Directory || e.Skipped != checkpoint.Held {
		return git.IndexStage{}
	}
	return stage(checkpoint.GitMode(e), c.versions.BlobName(e, isSHA256))
}

// rebase gives a file the base that git would, if its base is just what was committed at the time.
// The two differ once the project has got some of the commits in another way, or has lost them again.
func (r *Repository) rebase(f *File) (err error) {
	d, differs := r.sinceBase[f.from.Number][r.inner(f.Name)]
	if !differs || r.c.stageOf(f.Base, r.isSHA256()) != d.from || d.to.Mode == gitlink {
		return nil
	}
	f.Base, err = r.c.versionOf(r.git, d.to, r.isSHA256(), f.Theirs, f.Ours, f.Base)
	return err
}

// versionOf returns the version that git has as a stage. It is one of some known ones if it can be, and otherwise has the first one's permissions.
func (c *Comparison) versionOf(g *confinedgit.Git, s git.IndexStage, isSHA256 bool, known ...*checkpoint.Entry) (*checkpoint.Entry, error) {
	if s.ID == "" {
		return nil, nil
	}
	if i := slices.IndexFunc(known, func(e *checkpoint.Entry) bool { return c.stageOf(e, isSHA256) == s }); i >= 0 {
		return known[i], nil
	}
	content, err := g.Run(c.ctx, "", "cat-file", "blob", s.ID)
	like := newFile(0o644)
	if i := slices.IndexFunc(known, func(e *checkpoint.Entry) bool { return is(e, checkpoint.File) }); i >= 0 {
		like = *known[i]
	}
	switch {
	case s.Mode == symlink:
		return &checkpoint.Entry{Kind: checkpoint.Symlink, Target: content}, err
	case s.Mode&0o100 == 0:
		like.Mode &^= 0o111
	default:
		like.Mode |= like.Mode & 0o444 >> 2
	}
	return c.versions.AddContent(like, []byte(content)), err
}

// newFile returns what a file of the user's is like.
func newFile(mode uint32) (e checkpoint.Entry) {
	e.Mode, e.UID, e.GID = mode, uint32(os.Getuid()), uint32(os.Getgid())
	return e
}
