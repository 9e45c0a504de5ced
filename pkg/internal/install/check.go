// Package install finds nd7's two binaries and checks that they can be trusted.
package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/codesign"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ExitName is the file name of the exit.
const ExitName = "nd7-exec"

// WrapName is nd7's name as an editor's wrapper for the agent. It is a symlink beside nd7.
const WrapName = "nd7-wrap"

// Binaries are the real paths of nd7 and nd7-exec.
type Binaries struct{ Self, Exit string }

// Find returns the running nd7 and the nd7-exec that was installed with it:
// beside it, or in ../libexec. PATH is not searched.
func Find() (Binaries, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return Binaries{}, fmt.Errorf("cannot find nd7's own file: %w", err)
	}
	dir := filepath.Dir(self)
	b := Binaries{Self: self, Exit: filepath.Join(dir, ExitName)}
	if _, err := os.Lstat(b.Exit); err != nil {
		if libexec, err := filepath.EvalSymlinks(filepath.Join(dir, "..", "libexec")); err == nil {
			b.Exit = filepath.Join(libexec, ExitName)
		}
	}
	return b, nil
}

// Check refuses an nd7-exec that someone else could replace, or on macOS load
// code into. Whoever can do either can run code outside the sandbox.
func Check(exit string, on policy.System) error {
	if err := CheckFile(exit); err != nil || on != policy.Darwin || seam.Get().MacRoot != "" {
		return err
	}
	return CheckSignature(exit)
}

// CheckFile is Check without the signature.
func CheckFile(exit string) error {
	info, err := os.Lstat(exit)
	switch {
	case err != nil:
		return ui.Notef("%s is missing: nd7 needs it beside itself or in ../libexec, so install nd7 again", exit)
	case !info.Mode().IsRegular():
		return ui.Notef("%s is not a regular file; put the program itself there", exit).
			Hint(fmt.Sprintf("cp -L %[1]s %[2]s && mv -f %[2]s %[1]s", shellword.Join(exit), shellword.Join(exit+".new")))
	case info.Mode()&0o100 == 0:
		return ui.Notef("%s is not executable", exit).Hint(fixCommand(info, "chmod", "755", exit))
	}
	return cmp.Or(CheckOwner(exit), CheckOwner(filepath.Dir(exit)))
}

// CheckOwner refuses a file or directory that anyone but root and the user can change.
func CheckOwner(name string) error { return checkOwnerIs(name, os.Getuid()) }

func checkOwnerIs(name string, uid int) error {
	switch info, err := os.Stat(name); {
	case err != nil:
		return err
	case safefile.Owner(info) != 0 && safefile.Owner(info) != uid:
		return ui.Notef("%s belongs to another user, uid %d, and not to root", name, safefile.Owner(info)).Hint(shellword.Join("sudo", "chown", "root", name))
	case info.Mode()&0o022 != 0 && info.Mode()&fs.ModeSticky != 0:
		return ui.Notef("%s is a directory that everyone shares: keep nd7's files somewhere else", name)
	case info.Mode()&0o022 != 0:
		return ui.Notef("%s can be changed by other users", name).Hint(fixCommand(info, "chmod", "go-w", name))
	}
	return nil
}

// CheckSignature refuses a Mach-O file that lacks the hardened runtime.
func CheckSignature(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := codesign.Hardened(f); err != nil {
		return ui.Notef("%s would let DYLD_INSERT_LIBRARIES run code outside the sandbox: %v", name, err).
			Hint(fixCommand(info, "codesign", "-f", "-s", "-", "-o", "runtime", name))
	}
	return nil
}

func fixCommand(info fs.FileInfo, command ...string) string {
	if safefile.Owner(info) != os.Getuid() {
		return "sudo " + shellword.Join(command...)
	}
	return shellword.Join(command...)
}
