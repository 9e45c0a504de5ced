package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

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

// query asks git about a repository's objects.
type query struct {
	ctx   context.Context
	ask   AskGit
	store *Store
	git.Repository
	// before has the refs whose commits may be lost, and after those that are left.
	before, after map[refName]string
	// hasObjects is false if there is nothing to ask about. After err no answer counts.
	hasObjects bool
	err        error
}

func (q *query) sha256() bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Values(q.before)), maps.Values(q.after)), func(id string) bool { return len(id) == 2*sha256.Size })
}

// checkObjects refuses a directory in which git could wait for ever on a FIFO.
func (q *query) checkObjects(now *Checkpoint) {
	dir, _ := q.store.finder.find(now, q.CommonDir+"/objects") // A damaged store fails the comparison too.
	q.hasObjects = len(q.before)+len(q.after) > 0 && dir != nil
	_ = q.store.comparer(func(c Change) {
		if c.New.Kind == Special {
			q.err = fmt.Errorf("%s is not a regular file", c.Path)
		}
	}).compare(Change{Path: q.CommonDir + "/objects", New: dir})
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

// lostRefs returns those whose commits have gone, or are reached by no ref any more.
func (q *query) lostRefs() (lost []refName) {
	var names []refName
	var commits, revisions []string
	for name, id := range q.before {
		if !strings.HasPrefix(name.ref, "refs/remotes/") {
			names, commits = append(names, name), append(commits, id+"^{}")
		}
	}
	commits = q.resolve(commits)
	tips := slices.Collect(maps.Values(q.after))
	for i, name := range names {
		if commits[i] != "" && !slices.Contains(tips, q.before[name]) {
			revisions = append(revisions, commits[i])
		}
	}
	var unreached []string
	if len(revisions) > 0 {
		for _, id := range tips {
			revisions = append(revisions, "^"+id)
		}
		unreached = q.run(revisions, "rev-list", "--ignore-missing", "--max-count=100000", "--stdin")
	}
	for i, name := range names {
		if commits[i] == "" || slices.Contains(unreached, commits[i]) {
			lost = append(lost, name)
		}
	}
	return lost
}

// lostFiles does not count a file that has only been edited further, or whose content is in a HEAD or in the stash.
// resets are the commits that have been checked out by force, as far as the reflog shows.
func (q *query) lostFiles(suspects []suspect, head, stash string, resets []string) (lost []string) {
	const none = "none" // An empty name would stand for the index.
	keepers := []string{head, stash, cmp.Or(stash, none) + "^3"}
	places := len(keepers) + 1 + len(resets)
	suspects = slices.DeleteFunc(suspects, func(s suspect) bool { return strings.ContainsAny(s.Path, "\r\n") })
	var revisions []string
	for _, s := range suspects {
		for _, commit := range slices.Concat(keepers, []string{s.head}, resets) {
			revisions = append(revisions, cmp.Or(commit, none)+":"+strings.TrimPrefix(s.Path, q.Root+"/"))
		}
	}
	ids, isSHA256 := q.resolve(revisions), q.sha256()
	for i, s := range suspects {
		saved := ids[i*places:][:places]
		gone := !s.New.holds(File) || s.New.Size == 0 || slices.Contains(saved[len(keepers):], q.store.BlobName(s.New, isSHA256))
		if gone && !slices.Contains(saved, q.store.BlobName(s.Old, isSHA256)) {
			lost = append(lost, s.Path)
		}
	}
	return lost
}

// isBlob reports whether a file has the content that an object's ID names.
func (s *Store) isBlob(e *Entry, id string) bool {
	return s.BlobName(e, len(id) == 2*sha256.Size) == id
}

// BlobName returns the name that git gives a file's content, or a symlink's target.
func (s *Store) BlobName(e *Entry, isSHA256 bool) string {
	h := sha1.New()
	if isSHA256 {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", e.Size)
	_ = s.WriteContent(h, e) // What cannot be read matches nothing.
	return fmt.Sprintf("%x", h.Sum(nil))
}
