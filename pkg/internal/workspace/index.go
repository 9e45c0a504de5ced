package workspace

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// stage returns the project's index after the merge. It refuses to replace what exists only there.
func (m *Move) stage(differences map[string]difference, conflicts map[string]git.IndexEntry) ([]byte, error) {
	changes := maps.Clone(conflicts)
	if changes == nil {
		changes = map[string]git.IndexEntry{}
	}
	for name, d := range differences {
		if _, clashes := conflicts[name]; !clashes {
			changes[name] = git.IndexEntry{d.to}
		}
	}
	staged, err := m.staged()
	if err != nil {
		return nil, err
	}
	for _, name := range staged {
		want, changed := changes[name]
		now := m.ours.index.Entry(name)
		file, _ := m.c.ours(filepath.Join(m.Name, name)) // What cannot be read is not what is staged.
		switch {
		case changed && (now == want || now[0].ID == m.blobOf(filepath.Join(m.Name, name), side{file, m.ours.index}).ID):
		case changed:
			return nil, m.refusal("you have staged a version of %s that the commits would replace: commit or unstage it", filepath.Join(m.Name, name))
		case m.How == Unfinished:
			return nil, m.refusal("the commit of the merge would take in what you have staged, such as %s: commit or unstage that", filepath.Join(m.Name, name))
		}
	}
	return m.ours.index.With(changes)
}

// staged returns the names whose entries in the project's index differ from its commit.
func (r *Repository) staged() ([]string, error) {
	index, err := r.ours.index.With(nil)
	if err != nil || index == nil {
		return nil, err
	}
	if err := r.git.Write("index", string(index)); err != nil {
		return nil, err
	}
	out, err := r.git.Run(r.c.ctx, "", "diff-index", "--cached", "--name-only", "-z", r.orEmpty(r.ours.head))
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// refresh gives the index that an apply has written the times of the new files, without which `git merge --abort` takes those for changed.
// The user's own git would run the filters that the new files choose. It leaves an index alone that someone has written meanwhile.
func (m Move) refresh() error {
	c := m.c
	if err := m.git.Write("index", string(m.index)); err != nil {
		return err
	}
	if _, err := m.git.In(m.ours.Root).Run(c.ctx, "", "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"); err != nil {
		return err
	}
	fresh, err := c.versions.AddFile(c.ctx, m.git.Dir+"/index")
	if err != nil || fresh == nil {
		return err
	}
	data, err := c.versions.Content(fresh)
	if err != nil || !git.SameStaged(data, m.index) {
		return err
	}
	dir, err := safefile.OpenRealDir(m.ours.GitDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	const lockName = "index.lock"
	lock, err := dir.Create(lockName)
	if err != nil {
		return err
	}
	// Git trusts the times in an entry only if they are earlier than the index's own.
	at := unix.NsecToTimeval(fresh.Mtime - fresh.Mtime%1000)
	_, err = lock.Write(data)
	err = errors.Join(err, lock.Chmod(dir.Version("index").Mode), unix.Futimes(int(lock.Fd()), []unix.Timeval{at, at}), lock.Close())
	if now, _ := dir.Read("index", git.MaxIndexSize); err == nil && bytes.Equal(now, m.index) { // One that cannot be read stays too.
		return dir.Rename(lockName, "index")
	}
	return errors.Join(err, dir.Remove(lockName))
}
