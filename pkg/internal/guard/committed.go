package guard

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/series"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// history is what git has of a changed file.
type history struct {
	repo git.Repository
	// name is the file's in the repository, and head the ID of its content in the checked-out commit, or "".
	name, head string
	// shows is true if the file is as that commit has it, or has gone into a stash or come out of the user's.
	shows bool
	// merging is true if git tracks the file, and is in the middle of a merge that may have changed it.
	merging bool
}

// histories returns those of some changes, by their paths.
// Only a repository from the start counts, or one at the project's top, since the user would not look at another.
func (f *projectFiles) histories(b held.Baseline, changes []held.Change) map[string]history {
	byRoot := map[string][]held.Change{}
	for _, c := range changes {
		root := filepath.Dir(c.Path)
		for root != "/" && !hasKey(b.Commits, root) && (root != b.Project || len(b.Commits) > 0) {
			root = filepath.Dir(root)
		}
		if !strings.Contains(c.Path, "\n") {
			byRoot[root] = append(byRoot[root], c)
		}
	}
	all := map[string]history{}
	for root, changes := range byRoot {
		repo := git.At(root)
		if !repo.Verified() {
			continue
		}
		refs := repo.Refs()
		// The third parent of a stash has its untracked files.
		commits := []string{refs.Commit, b.Commits[root], b.Stashes[root], b.Stashes[root] + "^3", refs.Stash, refs.Stash + "^3"}
		var revisions []string
		for _, c := range changes {
			for _, commit := range commits {
				revisions = append(revisions, commit+":"+strings.TrimPrefix(c.Path, root+"/"))
			}
		}
		ids, err := f.objectIDs(repo, len(refs.Commit) == 2*sha256.Size, revisions)
		if err != nil {
			f.Printf("cannot tell what is committed in %s, so no change there counts as that: %v", f.name(root), err)
			continue
		}
		tracked := map[string]bool{}
		if refs.Unfinished {
			_ = repo.Tracked(func(name string) { tracked[name] = true }) // Git cannot merge without its index.
		}
		for i, c := range changes {
			in, name := ids[i*len(commits):], strings.TrimPrefix(c.Path, root+"/")
			head, atStart, inUsersStash, inStash := in[0], in[1], in[2:4], in[4:6]
			has := func(places []string, content *held.Content) bool {
				return slices.ContainsFunc(blobIDs(c.Path, content), func(id string) bool { return slices.Contains(places, id) })
			}
			removed := c.After == nil && head == "" && (atStart != "" || has(inStash, c.Before))
			shows := removed || has(append([]string{head}, inUsersStash...), c.After)
			all[c.Path] = history{repo, name, head, shows, tracked[name]}
		}
	}
	return all
}

// unstage takes changes that have been put back out of git's index too, or the user's next commit would have them.
func (f *projectFiles) unstage(changes []held.Change, histories map[string]history) {
	byRepository := map[git.Repository]map[string]git.Unstaging{}
	for _, c := range changes {
		h, known := histories[c.Path]
		if !known || f.held.Accepted(c) {
			continue
		}
		if byRepository[h.repo] == nil {
			byRepository[h.repo] = map[string]git.Unstaging{}
		}
		byRepository[h.repo][h.name] = git.Unstaging{Staged: blobIDs(c.Path, c.After), Committed: h.head}
	}
	for repo, files := range byRepository {
		path := filepath.Join(repo.GitDir, "index")
		index, err := safefile.Read(path, filesync.MaxSize)
		var unstaged []byte
		if err == nil {
			unstaged, err = repo.Unstage(index, files)
		}
		if unstaged != nil {
			err = held.Change{Path: path, Before: &held.Content{Data: index}, After: &held.Content{Data: unstaged}, Lock: gitLock(path)}.Apply()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			f.Print(f.logged("the held changes may still be staged in %s: %v", f.name(repo.Root), err).Hint("git diff --cached"))
		}
	}
}

// objectIDs returns the object that each revision names, or "".
func (f *projectFiles) objectIDs(repo git.Repository, isSHA256 bool, revisions []string) ([]string, error) {
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := series.ConfinedGit(f.session)(ctx, checkpoint.GitQuery{
		Objects: repo.CommonDir + "/objects", SHA256: isSHA256,
		Args: []string{"cat-file", "--batch-check=%(objectname)"}, Input: strings.Join(revisions, "\n") + "\n",
	})
	ids := make([]string, len(revisions))
	lines := strings.Split(out, "\n")
	for i, line := range lines[:min(len(lines), len(ids))] {
		if git.IsObjectID(line) {
			ids[i] = line
		}
	}
	return ids, err
}

// blobIDs returns the names that git may have given a file's content, with either hash and either kind of line end.
func blobIDs(path string, c *held.Content) (ids []string) {
	if c == nil {
		return nil
	}
	data := append([]byte(c.Link), c.Data...)
	if c.IsUnread() {
		var err error
		if data, err = safefile.Read(path, filesync.MaxSize); err != nil {
			return nil
		}
	}
	for _, content := range [][]byte{data, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))} {
		blob := append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)
		ids = append(ids, fmt.Sprintf("%x", sha1.Sum(blob)), fmt.Sprintf("%x", sha256.Sum256(blob)))
	}
	return ids
}
