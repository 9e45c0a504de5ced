package guard

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// maxPrecious bounds the files that are kept open.
const maxPrecious = 2000

// precious holds some files of the agent's data open, so that their content outlives
// their removal. That costs no copy, and the agent sees no difference.
type precious []preciousFile

// preciousFile lies at name below the directory root.
type preciousFile struct {
	*os.File
	root, name string
}

// open adds the precious files of some entries of a part.
func (all *precious) open(p compile.Part, entries []string) {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for another resource.
	for _, pattern := range p.Precious {
		for _, entry := range entries {
			names := []string{pattern}
			if pattern != "." {
				names = agent.Matches(filepath.Join(p.Real, entry), pattern)
			}
			for _, name := range names {
				if uint64(len(*all)) < min(maxPrecious, limit.Cur/2) {
					all.add(p, filepath.Join(entry, name))
				}
			}
		}
	}
}

// add leaves out a transcript that the agent itself is about to remove. A memory does not expire.
func (all *precious) add(p compile.Part, name string) {
	file, err := safefile.OpenReal(filepath.Join(p.Real, name))
	if err != nil {
		return
	}
	info, err := file.Stat()
	if err != nil || (p.Expiry > 0 && filepath.Ext(name) != ".md" && time.Since(info.ModTime()) > p.Expiry) {
		file.Close()
		return
	}
	*all = append(*all, preciousFile{file, p.Real, name})
}

// keepRemoved copies those that are gone to the kept files, says how to bring them back, and closes all.
func (all precious) keepRemoved(t teller) {
	removed := map[string]int{}
	for _, f := range all {
		var st syscall.Stat_t
		if syscall.Fstat(int(f.Fd()), &st) == nil && st.Nlink == 0 && !safefile.Exists(filepath.Join(f.root, f.name)) {
			if err := f.copyTo(filepath.Join(t.kept, "removed", filepath.Base(f.root), f.name)); err != nil {
				t.Print(t.logged("%s was removed during the session, and could not be kept: %v", t.name(filepath.Join(f.root, f.name)), err))
			} else {
				removed[f.root]++
			}
		}
		f.Close()
	}
	for root, n := range removed {
		note := t.logged("conversations or memories in %s were removed during the session, and nd7 has kept them (%d); to bring them back", t.name(root), n)
		t.Print(note.Hint(shellword.Join("cp", "-Rp", filepath.Join(t.kept, "removed", filepath.Base(root))+"/.", root)))
	}
}

func (f preciousFile) copyTo(path string) error {
	info, err := f.Stat()
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.LimitReader(f, min(info.Size(), 4<<30)))
	return errors.Join(err, out.Close(), os.Chtimes(path, time.Time{}, info.ModTime()))
}
