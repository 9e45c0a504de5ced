package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Summary is what a session has done to a project.
type Summary struct {
	Counts
	// LostFiles had uncommitted content, and have been deleted or put back to the last commit.
	LostFiles []string
	// LostCommits is true if a commit that a branch, a tag, HEAD or the stash had is now reached by no ref.
	LostCommits bool
	// NewHidden are the hidden paths that have appeared. They are in no count.
	NewHidden []string
	// Unchecked is nil, or says why the losses in some repository are not known.
	Unchecked error
}

// GitQuery is a run of git that reads a repository's objects, and nothing else of it.
type GitQuery struct {
	// Objects is their directory, and SHA256 is true if that hash names them.
	Objects string
	SHA256  bool
	Args    []string
	Input   string
}

// AskGit returns the output of a query.
type AskGit func(context.Context, GitQuery) (string, error)

// lines returns those that git prints for some lines of input.
func (ask AskGit) lines(ctx context.Context, q GitQuery, input []string, args ...string) ([]string, error) {
	q.Args, q.Input = args, strings.Join(input, "\n")+"\n"
	out, err := ask(ctx, q)
	return strings.Split(strings.TrimSuffix(out, "\n"), "\n"), err
}

// Resolve returns the object that each revision names, or "" where there is none. The query says only where the objects are.
func (ask AskGit) Resolve(ctx context.Context, q GitQuery, revisions []string) ([]string, error) {
	ids := make([]string, len(revisions))
	lines, err := ask.lines(ctx, q, revisions, "cat-file", "--batch-check=%(objectname)")
	for i, line := range lines[:min(len(lines), len(ids))] {
		if git.IsObjectID(line) {
			ids[i] = line
		}
	}
	return ids, err
}

// maxExamined bounds the files that are compared with their last commit.
const maxExamined = 2000

// Summarize compares two checkpoints.
func (s *Store) Summarize(ctx context.Context, old, now *Checkpoint, ask AskGit) (Summary, error) {
	var summary Summary
	added := map[objects.ID]bool{}
	suspects := map[git.Repository][]Change{}
	examined := 0
	err := s.compareRoots(old, now, func(c Change) {
		if c.hidden() {
			if c.Old == nil {
				summary.NewHidden = append(summary.NewHidden, c.Path)
			}
			return
		}
		isFile := s.Count(&summary.Counts, c)
		switch {
		case c.GitDir != "":
			if r := (git.Repository{Root: filepath.Dir(c.GitDir), GitDir: c.GitDir, CommonDir: c.GitDir}); suspects[r] == nil {
				suspects[r] = []Change{}
			}
		case c.New.evicted(), hasFinder && filepath.Base(c.Path) == finderFile:
		case isFile && c.Old == nil && len(added) < 100*maxExamined:
			added[c.New.ID] = true
		case c.Old.holds(File) && !c.inIgnored && examined < maxExamined && (!c.New.holds(File) || c.New.ID != c.Old.ID):
			examined++
			r := s.repositoryOf(old, c.Path)
			suspects[r] = append(suspects[r], c)
		}
	})
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for r, changes := range suspects {
		changes = slices.DeleteFunc(changes, func(c Change) bool { return added[c.Old.ID] }) // These were moved.
		q := &query{ctx: ctx, ask: ask, store: s, Repository: r, before: s.refs(old, r), after: s.refs(now, r)}
		q.checkObjects(now)
		commits, files := q.lostCommits(), q.lostFiles(changes)
		if q.err != nil {
			summary.Unchecked = q.err
			continue
		}
		summary.LostCommits = summary.LostCommits || commits
		summary.LostFiles = append(summary.LostFiles, files...)
	}
	slices.Sort(summary.LostFiles)
	return summary, err
}

func (s *Store) repositoryOf(c *Checkpoint, path string) git.Repository {
	for dir := filepath.Dir(path); within(dir, cmp.Or(c.Repository, c.Project())); dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, dotGit)
		if e, _ := s.finder.find(c, gitDir); e == nil {
			continue
		}
		gitDir = cmp.Or(s.pointer(c, gitDir), gitDir)
		return git.Repository{Root: dir, GitDir: gitDir, CommonDir: cmp.Or(s.pointer(c, gitDir+"/commondir"), gitDir)}
	}
	return git.Repository{}
}

var (
	packedRef  = lazy.Regexp(`(?m)^(\w+) (refs/\S+)$`)
	reflogLine = lazy.Regexp(`(?m)^\w+ (\w+) `)
)

const head = "HEAD"

// refs returns the object that each ref of a repository names in a checkpoint, with each entry of the stash.
func (s *Store) refs(c *Checkpoint, r git.Repository) map[string]string {
	if r.CommonDir == "" {
		return map[string]string{}
	}
	refs := s.readPackedRefs(c, r.CommonDir)
	text := func(path string) string { return strings.TrimSpace(string(s.finder.read(c, path))) }
	loose, _ := s.finder.find(c, r.CommonDir+"/refs")
	_ = s.compare(Change{Path: r.CommonDir + "/refs", New: loose}, func(ref Change) { // A damaged store fails the comparison too.
		if ref.New.holds(File) {
			refs[ref.Path[len(r.CommonDir)+1:]] = text(ref.Path)
		}
	})
	for i, m := range reflogLine().FindAllStringSubmatch(text(r.CommonDir+"/logs/refs/stash"), -1) {
		refs[fmt.Sprint("refs/stash@", i)] = m[1]
	}
	refs[head] = text(r.GitDir + "/HEAD")
	if branch := git.SymbolicRef([]byte(refs[head])); branch != "" {
		refs[head] = refs[branch]
	}
	maps.DeleteFunc(refs, func(_, id string) bool { return !git.IsObjectID(id) })
	return refs
}

// query asks git about a repository's objects.
type query struct {
	ctx   context.Context
	ask   AskGit
	store *Store
	git.Repository
	before, after map[string]string
	// hasObjects is false if there is nothing to ask about. After err no answer counts.
	hasObjects bool
	err        error
}

func (q *query) sha256() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(q.before)), func(id string) bool { return len(id) == 2*sha256.Size })
}

// checkObjects refuses a directory in which git could wait for ever on a FIFO.
func (q *query) checkObjects(now *Checkpoint) {
	dir, _ := q.store.finder.find(now, q.CommonDir+"/objects") // A damaged store fails the comparison too.
	q.hasObjects = len(q.before) > 0 && dir != nil
	_ = q.store.compare(Change{Path: q.CommonDir + "/objects", New: dir}, func(c Change) {
		if c.New.Kind == Special {
			q.err = fmt.Errorf("%s is not a regular file", c.Path)
		}
	})
}

func (q *query) objects() GitQuery {
	return GitQuery{Objects: q.CommonDir + "/objects", SHA256: q.sha256()}
}

// worthAsking reports whether git has anything to answer.
func (q *query) worthAsking(input []string) bool {
	return q.hasObjects && q.err == nil && len(input) > 0
}

// run returns the lines that git prints.
func (q *query) run(input []string, args ...string) (lines []string) {
	if q.worthAsking(input) {
		lines, q.err = q.ask.lines(q.ctx, q.objects(), input, args...)
	}
	return lines
}

// resolve returns the object that each revision names, or "" where there is none.
func (q *query) resolve(revisions []string) (ids []string) {
	if !q.worthAsking(revisions) {
		return make([]string, len(revisions))
	}
	ids, q.err = q.ask.Resolve(q.ctx, q.objects(), revisions)
	return ids
}

func (q *query) lostCommits() bool {
	var gone, kept, commits []string
	tips := slices.Collect(maps.Values(q.after))
	for name, id := range q.before {
		if strings.HasPrefix(name, "refs/remotes/") {
			continue
		}
		commits = append(commits, id+"^{}")
		if !slices.Contains(tips, id) {
			gone = append(gone, id)
		}
	}
	if slices.Contains(q.resolve(commits), "") {
		return true
	}
	if len(gone) == 0 {
		return false
	}
	for _, id := range tips {
		kept = append(kept, "^"+id)
	}
	lines := q.run(append(gone, kept...), "rev-list", "--ignore-missing", "--max-count=1", "--stdin")
	return len(lines) > 0 && lines[0] != ""
}

// lostFiles does not count a file that has only been edited further, or whose content is in the new HEAD or in the stash.
func (q *query) lostFiles(changes []Change) (lost []string) {
	const none = "none" // An empty name would stand for the index.
	stash := cmp.Or(q.after["refs/stash"], none)
	places := []string{cmp.Or(q.before[head], none), cmp.Or(q.after[head], none), stash, stash + "^3"}
	changes = slices.DeleteFunc(changes, func(c Change) bool { return strings.ContainsAny(c.Path, "\r\n") })
	var revisions []string
	for _, c := range changes {
		for _, commit := range places {
			revisions = append(revisions, commit+":"+strings.TrimPrefix(c.Path, q.Root+"/"))
		}
	}
	ids := q.resolve(revisions)
	for i, c := range changes {
		saved := ids[i*len(places):][:len(places)]
		gone := !c.New.holds(File) || (saved[0] != "" && q.blobName(c.New) == saved[0])
		if gone && !slices.Contains(saved, q.blobName(c.Old)) {
			lost = append(lost, c.Path)
		}
	}
	return lost
}

func (q *query) blobName(e *Entry) string {
	h := sha1.New()
	if q.sha256() {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", e.Size)
	_ = q.store.objects.Chunks(e.content(), func(chunk []byte) error { // What cannot be read matches nothing.
		_, err := h.Write(chunk)
		return err
	})
	return fmt.Sprintf("%x", h.Sum(nil))
}
