package safefile

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// Version changes when a file is written or replaced, though not always within one tick of the kernel's clock. It is zero for a missing file.
type Version struct {
	Inode uint64
	Size  int64
	// Changed is the ctime, in nanoseconds.
	Changed int64
	// Mode has only the permissions.
	Mode fs.FileMode
}

// Identity tells a file from another that has taken its place, even with the same inode, where the file system knows when each was made.
type Identity struct {
	inode uint64
	born  int64
}

// SettledAt reports whether each change after some time gives the file another version. A few file systems count in whole seconds.
func (v Version) SettledAt(t time.Time) bool {
	tick := 50 * time.Millisecond
	if v.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return v.Changed < t.Add(-tick).UnixNano()
}

// Versions returns the version of each file. It follows no symlink at the end of a path.
func Versions(paths ...string) (versions []Version) {
	for _, path := range paths {
		versions = append(versions, workingDir.Version(path))
	}
	return versions
}

// Version returns the version of an entry.
func (d Dir) Version(name string) Version {
	var st unix.Stat_t
	if d.Stat(name, &st) != nil {
		return Version{}
	}
	return VersionOf(&st)
}

// VersionOf returns the version of a file that has a status.
func VersionOf(st *unix.Stat_t) Version {
	return Version{st.Ino, st.Size, st.Ctim.Nano(), fs.FileMode(st.Mode).Perm()}
}
