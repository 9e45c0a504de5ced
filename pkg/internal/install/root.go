package install

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// system returns one of the machine's fixed paths.
func system(path string) string { return seam.Get().InstallRoot + path }

const prefix = "/opt/nd7"

// ManagedPath returns where the machine's managed policy is.
func ManagedPath() string { return system(string(policy.FromManaged)) }

// CheckRoots refuses a file or directory that anyone but root can change.
func CheckRoots(name string) error { return checkOwnerIs(name, seam.Get().RootUID) }

// RootOwned returns where `sudo nd7 setup` puts the binaries.
func RootOwned() Binaries {
	return Binaries{Self: system(prefix + "/bin/nd7"), Exit: system(prefix + "/libexec/" + ExitName)}
}

// CopyState says how the root-owned copy compares with the running nd7.
type CopyState int

// The states.
const (
	Missing CopyState = iota
	Stale             // of another build
	Unsafe            // someone other than root can change it, or where it leads
	Current
)

// RootCopy compares the root-owned copy with b.
func (b Binaries) RootCopy() CopyState {
	root := RootOwned()
	for _, name := range []string{root.Self, root.Exit} {
		info, err := os.Lstat(name)
		if err != nil {
			return Missing
		}
		if !info.Mode().IsRegular() || safefile.Owner(info) != 0 || info.Mode()&0o022 != 0 {
			return Unsafe
		}
	}
	if slices.ContainsFunc(directories(), func(dir string) bool { return checkRootDirectory(dir) != nil }) {
		return Unsafe
	}
	if sameBuild(b.Self, root.Self) && sameBuild(b.Exit, root.Exit) {
		return Current
	}
	return Stale
}

// sameBuild compares sizes and beginnings. Go's linker puts a hash of the whole
// program, the build ID, in the first pages, so the rest need not be read at every start.
func sameBuild(a, b string) bool {
	head := func(name string) (int64, []byte) {
		f, err := os.Open(name)
		if err != nil {
			return 0, nil
		}
		defer f.Close()
		data := make([]byte, 64<<10)
		n, _ := io.ReadFull(f, data)
		size, _ := f.Seek(0, io.SeekEnd)
		return size, data[:n]
	}
	sizeA, headA := head(a)
	sizeB, headB := head(b)
	return sizeA > 0 && sizeA == sizeB && bytes.Equal(headA, headB)
}

// Problem says why `nd7 setup` has to be run, or "" if it need not be.
func (s CopyState) Problem() string {
	return map[CopyState]string{
		Missing: "there is no root-owned nd7-exec",
		Stale:   "the root-owned nd7-exec is of another build",
		Unsafe:  "the nd7-exec in " + prefix + " is not root's own",
	}[s]
}

// Homebrew reports whether the binaries are in Homebrew's Cellar.
func (b Binaries) Homebrew() bool { return strings.Contains(b.Self, "/Cellar/") }

// Relaunch runs nd7 again from the root-owned copy where only that, by its
// AppArmor profile, can use namespaces. Otherwise it returns.
func (b Binaries) Relaunch() error {
	root := RootOwned()
	if b.Self == root.Self || !Restricted() || b.RootCopy() != Current {
		return nil
	}
	return syscall.Exec(root.Self, os.Args, os.Environ())
}
