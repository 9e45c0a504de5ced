package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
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
}

// maxExamined bounds the files that are compared with their last commit.
const maxExamined = 2000

// Summarize compares two checkpoints. program is the path of a git that the session could not change, or "".
// Without one, nothing is known of what had been committed, and no loss is reported in a repository.
func (s *Store) Summarize(ctx context.Context, old, now *Checkpoint, program string) (Summary, error) {
	var summary Summary
	added := map[objects.ID]bool{}
	suspects := map[git.Repository][]Change{}
	examined := 0
	err := s.Compare(old, now, func(c Change) {
		isFile := s.Count(&summary.Counts, c)
		switch {
		case c.GitDir != "":
			if r := (git.Repository{Root: filepath.Dir(c.GitDir), GitDir: c.GitDir, CommonDir: c.GitDir}); suspects[r] == nil {
				suspects[r] = []Change{}
			}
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
		before, after := s.refs(old, r), s.refs(now, r)
		if len(before) > 0 && program == "" {
			continue
		}
		q := query{ctx: ctx, git: program, store: s, Repository: r, before: before, after: after}
		summary.LostCommits = summary.LostCommits || q.lostCommits()
		summary.LostFiles = append(summary.LostFiles, q.lostFiles(changes)...)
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
	objectName = lazy.Regexp(`^[0-9a-f]{40}([0-9a-f]{24})?$`)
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
	maps.DeleteFunc(refs, func(_, id string) bool { return !objectName().MatchString(id) })
	return refs
}

// query asks git about a repository's objects.
type query struct {
	ctx   context.Context
	git   string
	store *Store
	git.Repository
	before, after map[string]string
}

func (q query) sha256() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(q.before)), func(id string) bool { return len(id) == 2*sha256.Size })
}

// run gives git an empty git directory of nd7's own, so that it reads the project's objects and none of its config.
func (q query) run(input []string, args ...string) ([]string, error) {
	dir, err := os.MkdirTemp(q.store.dir, "git")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	config := ""
	if q.sha256() {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	err = errors.Join(os.Mkdir(dir+"/refs", 0o700), os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/main\n"), 0o600), os.WriteFile(dir+"/config", []byte(config), 0o600))
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(q.ctx, q.git, args...)
	cmd.Dir = dir
	cmd.Env = []string{"GIT_DIR=" + dir, "GIT_OBJECT_DIRECTORY=" + q.CommonDir + "/objects", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "HOME=" + dir}
	cmd.Stdin = strings.NewReader(strings.Join(input, "\n") + "\n")
	out, err := cmd.Output()
	return strings.Split(string(bytes.TrimSuffix(out, []byte("\n"))), "\n"), err
}

// resolve returns the object that each revision names, or "" where there is none.
func (q query) resolve(revisions []string) []string {
	ids := make([]string, len(revisions))
	if len(q.before) == 0 || len(revisions) == 0 {
		return ids
	}
	lines, _ := q.run(revisions, "cat-file", "--batch-check=%(objectname)") // Git fails if the objects' directory has gone.
	for i, line := range lines[:min(len(lines), len(ids))] {
		if objectName().MatchString(line) {
			ids[i] = line
		}
	}
	return ids
}

func (q query) lostCommits() bool {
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
		return q.ctx.Err() == nil
	}
	if len(gone) == 0 {
		return false
	}
	for _, id := range tips {
		kept = append(kept, "^"+id)
	}
	lines, _ := q.run(append(gone, kept...), "rev-list", "--ignore-missing", "--max-count=1", "--stdin")
	return len(lines) > 0 && lines[0] != ""
}

// lostFiles does not count a file that has only been edited further, or whose content is in the new HEAD or in the stash.
func (q query) lostFiles(changes []Change) (lost []string) {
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
		if gone && q.ctx.Err() == nil && !slices.Contains(saved, q.blobName(c.Old)) {
			lost = append(lost, c.Path)
		}
	}
	return lost
}

func (q query) blobName(e *Entry) string {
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
