package workspace

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend/confinedgit"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// This file carries versions of files between the checkpoints and git.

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

// stageOf returns what git would record of a version, if no filter changed it. That of a directory is zero.
func (c *Comparison) stageOf(e *checkpoint.Entry, isSHA256 bool) git.IndexStage {
	if e == nil || e.Kind == checkpoint.Directory || e.Skipped != checkpoint.Held {
		return git.IndexStage{}
	}
	return stage(checkpoint.GitMode(e), c.versions.BlobName(e, isSHA256))
}

// fetch reads some blobs for versionOf, with one run of git.
func (c *Comparison) fetch(g *confinedgit.Git, ids ...string) error {
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == "" || c.blobs[id] != nil })
	if len(ids) == 0 {
		return nil
	}
	out, err := g.Run(c.ctx, strings.Join(ids, "\n")+"\n", "cat-file", "--batch")
	maps.Copy(c.blobs, parseBatch(out))
	if i := slices.IndexFunc(ids, func(id string) bool { return c.blobs[id] == nil }); i >= 0 && err == nil {
		return fmt.Errorf("git lacks the blob %s", ids[i])
	}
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
	err := c.fetch(g, s.ID)
	like := newFile(0o644)
	if i := slices.IndexFunc(known, func(e *checkpoint.Entry) bool { return is(e, checkpoint.File) }); i >= 0 {
		like = *known[i]
	}
	like.Mtime = 0 // No index knows it.
	e := c.versions.AddContent(withPermissions(like, like.Mode, s.Mode&0o100 != 0), c.blobs[s.ID])
	if s.Mode == symlink {
		e = &checkpoint.Entry{Kind: checkpoint.Symlink, Target: string(c.blobs[s.ID])}
	}
	if err == nil && c.stageOf(e, isSHA256).ID != s.ID {
		err = fmt.Errorf("the blob %s is not what its name says", s.ID)
	}
	return e, err
}

// newFile returns what a file of the user's is like.
func newFile(mode uint32) (e checkpoint.Entry) {
	e.Mode, e.UID, e.GID = mode, uint32(os.Getuid()), uint32(os.Getgid())
	return e
}
