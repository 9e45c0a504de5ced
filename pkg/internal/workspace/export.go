package workspace

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// export returns the edits that give the project a pack with some objects and all that they need, and the new files of Git LFS.
func (r *Repository) export(ids ...string) (edits []checkpoint.Edit, err error) {
	pack, err1 := r.pack(ids)
	large, err2 := r.newLFSObjects()
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	for _, f := range slices.Concat(pack, large) {
		was, err := r.ours.common.version(f.name)
		if err != nil {
			return nil, err
		}
		if was == nil {
			edits = append(edits, checkpoint.Edit{Path: filepath.Join(r.ours.CommonDir, f.name), GitDir: r.ours.CommonDir, Want: f.version})
		}
	}
	return edits, nil
}

// objectFile is a file of a git directory that is named after its content.
type objectFile struct {
	name    string
	version *checkpoint.Entry
}

// pack returns a pack and then its index, or nothing if the project has all the objects.
func (r *Repository) pack(ids []string) (files []objectFile, err error) {
	name, err := r.git.Run(r.c.ctx, r.newTo(ids...), "pack-objects", "--revs", "--quiet", "--non-empty", "outgoing")
	if name = strings.TrimSpace(name); err != nil || !git.IsObjectID(name) {
		return nil, err
	}
	for _, suffix := range []string{".pack", ".idx"} {
		version, err := r.c.versions.AddFile(r.c.ctx, r.git.Dir+"/outgoing-"+name+suffix)
		if err != nil || !is(version, checkpoint.File) {
			return nil, cmp.Or(err, errors.New("git has written no pack"))
		}
		files = append(files, objectFile{"objects/pack/pack-" + name + suffix, version})
	}
	return files, nil
}

// newLFSObjects returns those that the workspace has added, and whose content is what their names say.
func (r *Repository) newLFSObjects() (files []objectFile, failure error) {
	const dir = "lfs/objects"
	c := r.c
	err := c.versions.Compare(c.first, c.now, func(change checkpoint.Change) {
		if !within(change.Path, filepath.Join(r.theirs.gitDir, dir)) || !is(change.New, checkpoint.File) || change.New.Skipped != checkpoint.Held {
			return
		}
		hash := sha256.New()
		failure = cmp.Or(failure, c.versions.WriteContent(hash, change.New))
		if id := fmt.Sprintf("%x", hash.Sum(nil)); id == change.New.Name {
			files = append(files, objectFile{filepath.Join(dir, id[:2], id[2:4], id), change.New})
		}
	})
	return files, cmp.Or(err, failure)
}
