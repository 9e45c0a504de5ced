package guard

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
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
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// history is what git has of a changed file.
type history struct {
	// shows is true if the file is as the checked-out commit has it, or has gone into a stash or come out of the user's.
	shows bool
	// merging is true if git may have merged something into the file that no commit has yet.
	merging bool
	// staged is true if the index has neither the committed content nor the earlier one.
	staged bool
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
		// The first parent of a stash is what it was made on, and the third has its untracked files.
		users := b.Stashes[root]
		commits := []string{refs.Commit, b.Commits[root], users, users + "^1", users + "^3", refs.Stash + "^3"}
		var names, revisions []string
		for _, c := range changes {
			names = append(names, strings.TrimPrefix(c.Path, root+"/"))
			for _, commit := range commits {
				revisions = append(revisions, commit+":"+names[len(names)-1])
			}
		}
		ids, err := f.objectIDs(repo, len(refs.Commit) == 2*sha256.Size, revisions)
		if err != nil {
			f.Printf("cannot tell what is committed in %s, so no change there counts as that: %v", f.name(root), err)
			continue
		}
		index, _ := repo.Staged(names) // Git can neither merge nor commit with a broken index.
		for i, c := range changes {
			in := ids[i*len(commits):]
			head, atStart, stashed, stashedOver, stashedUntracked, newlyStashed := in[0], in[1], in[2], in[3], in[4], in[5]
			before, after := blobIDs(c.Path, c.Before), blobIDs(c.Path, c.After)
			entry, tracked := index[names[i]]
			removed := c.After == nil && head == "" && (atStart != "" || slices.Contains(before, newlyStashed))
			popped := (stashed != stashedOver && slices.Contains(after, stashed)) || slices.Contains(after, stashedUntracked)
			onlyMode := head == atStart && slices.Equal(before, after) && !c.After.IsUnread()
			// With --autostash, a pull merges into a file that the user has edited.
			pulledIntoEdit := atStart != "" && head != atStart && !slices.Contains(before, atStart)
			all[c.Path] = history{
				shows:   removed || popped || (slices.Contains(after, head) && !onlyMode),
				merging: tracked && (refs.Unfinished || entry.Conflicted || pulledIntoEdit),
				staged:  entry.ID != head && !slices.Contains(before, entry.ID),
			}
		}
	}
	return all
}

// nameStaged tells of the changes that have been put back and are still in git's index, which nd7 does not write.
func (f *projectFiles) nameStaged(changes []held.Change, histories map[string]history) {
	command := []string{"git", "restore", "--staged", "--"}
	plain := len(command)
	for _, c := range changes {
		if histories[c.Path].staged && !f.held.Accepted(c) {
			command = append(command, c.Path)
		}
	}
	if len(command) > plain {
		f.Print(f.logged("the session has also staged changes to those files, and your next commit would have them; to unstage them").Hint(shellword.Join(command...)))
	}
}

// objectIDs returns the object that each revision names, or "".
func (f *projectFiles) objectIDs(repo git.Repository, isSHA256 bool, revisions []string) ([]string, error) {
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return series.ConfinedGit(f.session).Resolve(ctx, checkpoint.GitQuery{Objects: repo.CommonDir + "/objects", SHA256: isSHA256}, revisions)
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
