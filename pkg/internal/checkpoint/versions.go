package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// This file lets a caller work with single versions of files. Each is an Entry whose content is in the store, or nil for a missing file.

// Find returns the version of a path in a checkpoint. If a directory above the path was skipped, it returns that.
func (s *Store) Find(c *Checkpoint, path string) (*Entry, error) { return s.finder.find(c, path) }

// Snapshot returns a git directory as a checkpoint has it.
func (s *Store) Snapshot(c *Checkpoint, gitDir string) git.Snapshot { return snapshot{s, c, gitDir} }

// GitDirOf returns the git directory to which a work tree's .git leads in a checkpoint, or "" if the checkpoint has none there.
func (s *Store) GitDirOf(c *Checkpoint, root string) string {
	for _, dir := range []string{root + "/" + dotGit, s.pointer(c, root+"/"+dotGit)} {
		if dir != "" && !isLinked(dir) && (snapshot{s, c, dir}).isGitDir() {
			return dir
		}
	}
	return ""
}

// AddFile stores the version that a path has now, and follows no symlink. Of a directory it reads only the mode.
// It fails with ENOTDIR or ELOOP if something else is in the place of a directory above the path.
func (s *Store) AddFile(ctx context.Context, path string) (*Entry, error) {
	var e Entry
	dir, err := safefile.OpenRealDir(filepath.Dir(path))
	if err == nil {
		defer dir.Close()
		e, err = stat(dir, filepath.Base(path))
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil, e.skipped():
	case e.Kind == Special:
		e.Skipped = NotAFile
	case e.Kind == Symlink:
		e.Target, err = dir.Readlink(e.Name)
	case e.Kind == File:
		var f *os.File
		if f, err = dir.Open(e.Name, unix.O_RDONLY); err == nil {
			defer f.Close()
			var content objects.Content
			content, err = s.objects.PutFile(ctx, f, e.Size)
			e.ID, e.Size = content.ID, content.Size
		} else if errors.Is(err, fs.ErrPermission) {
			e.Skipped, err = Unreadable, nil
		}
	}
	return &e, err
}

// AddContent returns a version like another, with new content.
func (s *Store) AddContent(like Entry, data []byte) *Entry {
	content, _ := objects.Hash(context.Background(), bytes.NewReader(data), int64(len(data))) // Memory can be read.
	like.Kind, like.Skipped, like.ID, like.Size = File, Held, content.ID, content.Size
	s.made[like.ID] = data
	return &like
}

// chunks passes a file's content, or a symlink's target, to use.
func (s *Store) chunks(e *Entry, use func([]byte) error) error {
	if e.Kind == Symlink {
		return use([]byte(e.Target))
	}
	if data, made := s.made[e.ID]; made {
		return use(data)
	}
	return s.objects.Chunks(e.content(), use)
}

// WriteContent writes a file's content, or a symlink's target.
func (s *Store) WriteContent(w io.Writer, e *Entry) error {
	return s.chunks(e, func(chunk []byte) error {
		_, err := w.Write(chunk)
		return err
	})
}

// Content returns what WriteContent writes.
func (s *Store) Content(e *Entry) ([]byte, error) {
	var data bytes.Buffer
	err := s.WriteContent(&data, e)
	return data.Bytes(), err
}

// Digest returns a text that tells a version from all others. It does not look into directories.
func (e *Entry) Digest() string {
	switch {
	case e == nil:
		return "none"
	case e.Kind == Symlink:
		return fmt.Sprintf("symlink %q", e.Target)
	case e.Kind == Directory:
		return fmt.Sprintf("directory %o", e.Mode)
	case e.skipped():
		return fmt.Sprint(e.status)
	}
	return fmt.Sprintf("%o %s", e.Mode, e.ID)
}
