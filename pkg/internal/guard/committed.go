package guard

import (
	"bytes"
	"cmp"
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
)

// committed returns the paths of those changes that the history shows: the file is as the checked-out commit has it.
// Only a repository from the start counts, or one at the project's top, since the user would not look at another.
func (f *projectFiles) committed(b held.Baseline, changes []held.Change) map[string]bool {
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
	committed := map[string]bool{}
	for root, changes := range byRoot {
		repo := git.At(root)
		if !repo.Verified() {
			continue
		}
		now := repo.Refs().Commit
		if now == "" {
			continue
		}
		var revisions []string
		for _, c := range changes {
			name := strings.TrimPrefix(c.Path, root+"/")
			revisions = append(revisions, now+":"+name, cmp.Or(b.Commits[root], now)+":"+name)
		}
		ids, err := f.objectIDs(repo, len(now) == 2*sha256.Size, revisions)
		if err != nil {
			f.Printf("cannot tell what is committed in %s, so no change there counts as that: %v", f.name(root), err)
			continue
		}
		for i, c := range changes {
			inHead, atStart := ids[2*i], ids[2*i+1]
			committed[c.Path] = (c.After == nil && inHead == "" && atStart != "") || slices.Contains(blobIDs(c), inHead)
		}
	}
	return committed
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

// blobIDs returns the names that git may have given the new content, with either hash and either kind of line end.
func blobIDs(c held.Change) (ids []string) {
	if c.After == nil {
		return nil
	}
	data := append([]byte(c.After.Link), c.After.Data...)
	if c.After.Unread != "" {
		var err error
		if data, err = safefile.Read(c.Path, filesync.MaxSize); err != nil {
			return nil
		}
	}
	for _, content := range [][]byte{data, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))} {
		blob := append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)
		ids = append(ids, fmt.Sprintf("%x", sha1.Sum(blob)), fmt.Sprintf("%x", sha256.Sum256(blob)))
	}
	return ids
}
