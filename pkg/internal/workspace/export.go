package workspace

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// export returns the edits that give the project a pack with some objects and all that they need, and the new files of Git LFS.
func (r *Repository) export(ids ...string) (edits []checkpoint.Edit, err error) {
	c := r.c
	add := func(name string, want *checkpoint.Entry) error {
		was, err := r.ours.common.version(name)
		if was == nil {
			edits = append(edits, checkpoint.Edit{Path: filepath.Join(r.ours.CommonDir, name), GitDir: r.ours.CommonDir, Want: want})
		}
		return err
	}
	name, err := r.git.Run(c.ctx, r.newTo(ids...), "pack-objects", "--revs", "--quiet", "--non-empty", "outgoing")
	for _, suffix := range []string{".pack", ".idx"} {
		if name = strings.TrimSpace(name); err == nil && git.IsObjectID(name) {
			file, unread := c.versions.AddFile(c.ctx, r.git.Dir+"/outgoing-"+name+suffix)
			if err = unread; err == nil && !is(file, checkpoint.File) {
				err = errors.New("git has written no pack")
			}
			err = cmp.Or(err, add("objects/pack/pack-"+name+suffix, file))
		}
	}
	large := r.theirs.gitDir + "/lfs/objects"
	return edits, cmp.Or(err, c.versions.Compare(c.first, c.now, func(change checkpoint.Change) {
		if !within(change.Path, large) || !is(change.New, checkpoint.File) || change.New.Skipped != checkpoint.Held {
			return
		}
		hash := sha256.New()
		err = cmp.Or(err, c.versions.WriteContent(hash, change.New))
		if id := fmt.Sprintf("%x", hash.Sum(nil)); id == change.New.Name {
			err = cmp.Or(err, add(filepath.Join("lfs/objects", id[:2], id[2:4], id), change.New))
		}
	}), err)
}
