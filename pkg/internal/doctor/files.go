package doctor

import (
	"fmt"
	"os"
	"path/filepath"
)

// pathSpelling checks that a name which is typed in another case and Unicode form leads to the one that the volume lists.
func (d Doctor) pathSpelling() Check {
	const name, fix = "path spelling", "ls  # and type each path for nd7 as that shows it"
	dir, err := os.MkdirTemp("", "nd7-spelling-")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		err = os.Mkdir(dir+"/Caf\u00e9", 0o700)
	}
	var listed []os.DirEntry
	if err == nil {
		listed, err = os.ReadDir(dir)
	}
	if len(listed) == 0 {
		return problem(name, Warn, fmt.Errorf("cannot make a directory to try it on: %w", err), fix)
	}
	want := listed[0].Name()
	for _, typed := range []string{"Cafe\u0301", "cAFE\u0301"} {
		to := d.Real(dir + "/" + typed)
		if _, err := os.Lstat(to); err == nil && filepath.Base(to) != want {
			return Check{name, Fail, fmt.Sprintf("%+q is not corrected to %+q, so --hide can miss a path", typed, want), fix}
		}
	}
	return ok(name, "a path is taken as the volume spells it")
}

// shims checks that nd7 finds the same git behind /usr/bin/git as xcrun does.
func (d Doctor) shims() Check {
	const name, fix = "xcrun", "xcrun --find git  # and give that path to --exec as well"
	behind := d.BehindShim("/usr/bin/git")
	if behind == nil { // xcrun would open a window that offers to install them.
		return ok(name, "Apple's developer tools are not installed")
	}
	found, err := d.Tools.Output("/usr/bin/xcrun", "--find", "git")
	if err == nil && d.Real(found) != behind[0] {
		err = fmt.Errorf("/usr/bin/git starts %s, but `--exec git` allows %s", found, behind[0])
	}
	if err != nil {
		return problem(name, Warn, err, fix)
	}
	return ok(name, "/usr/bin/git starts %s", behind[0])
}

func (d Doctor) macFiles() []Check { return []Check{d.pathSpelling(), d.shims()} }
