package doctor

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// layout checks the nd7-exec that nd7 run would use.
func (d Doctor) layout() []Check {
	setup := d.Installed.SetupCommand(d.System)
	exit := ok("nd7-exec", "%s can be changed only by you or root", d.Exit)
	if d.Copy == install.Current {
		exit.Detail = d.Exit + " can be changed only by root"
	}
	if err := cmp.Or(install.CheckFile(d.Exit), d.checkACL(d.Exit), d.checkACL(filepath.Dir(d.Exit))); err != nil {
		exit = problem(exit.Name, Fail, err, d.reinstall())
	}
	copied := ok("root-owned copy", "%s is of this build", install.RootOwned().Exit)
	if d.Copy != install.Current {
		copied = Check{copied.Name, Warn, d.Copy.Problem(), setup}
		if d.requiresRoot() {
			copied.Status, copied.Detail = Fail, copied.Detail+", and the config has require_root_owned"
		}
	}
	checks := []Check{exit, copied}
	// Homebrew's directories are group-writable by design, and no chmod would last.
	if d.Installed.Homebrew() && d.Copy != install.Current {
		checks[1].Detail += "; Homebrew's directories can be changed by you and by every admin"
	} else {
		checks = append(checks, d.directories())
	}
	if d.System != policy.Darwin {
		return checks
	}
	if err := install.CheckSignature(d.Exit); err != nil {
		return append(checks, problem("signature", Fail, err, d.reinstall()))
	}
	return append(checks, ok("signature", "nd7-exec has the hardened runtime"))
}

func (d Doctor) reinstall() string {
	if d.Installed.Homebrew() {
		return "brew reinstall nd7"
	}
	return "make install  # in nd7's source directory"
}

// directories checks the directories above nd7-exec's own. Whoever can rename one can put another nd7-exec there.
func (d Doctor) directories() Check {
	const name = "folders above"
	for dir := filepath.Dir(d.Exit); dir != "/"; {
		dir = filepath.Dir(dir)
		info, err := os.Stat(dir)
		if err == nil && info.Mode()&fs.ModeSticky != 0 && safefile.Owner(info) == 0 {
			continue // Others can add to it, but cannot rename what is in it.
		}
		err = cmp.Or(err, install.CheckOwner(dir), d.checkACL(dir))
		if err != nil {
			return problem(name, Fail, err, d.Installed.SetupCommand(d.System))
		}
		if d.Copy == install.Current && safefile.Owner(info) != 0 {
			return Check{name, Fail, dir + " is not root's, so the copy below it can be replaced", shellword.Join("sudo", "chown", "root", dir)}
		}
	}
	return ok(name, "no other user can rename a directory above nd7-exec")
}

// macACL matches an entry of `ls -lde` that lets someone change a file or directory.
var macACL = lazy.Regexp(`(?m)^ *\d+: (.*?) (inherited )?allow .*\b(write|append|delete|delete_child|add_file|add_subdirectory|writesecurity|chown)\b`)

func (d Doctor) checkACL(name string) error {
	if d.System == policy.Linux {
		// The mode's group bits cap every named entry, so CheckOwner has seen any that can write.
		// A default ACL would give one to the next file that is installed.
		if info, err := os.Stat(name); err == nil && info.IsDir() && name == filepath.Dir(d.Exit) {
			if size, _ := unix.Getxattr(name, "system.posix_acl_default", nil); size > 0 {
				return ui.Notef("%s has a default ACL, which the next nd7-exec would inherit", name).Hint(shellword.Join("sudo", "setfacl", "-k", name))
			}
		}
		return nil
	}
	listing, err := d.Tools.Output("/bin/ls", "-lde", name)
	if err != nil {
		return fmt.Errorf("cannot read the ACL of %s: %w", name, err)
	}
	if entry := macACL().FindStringSubmatch(listing); entry != nil {
		return ui.Notef("an ACL lets %s change %s", strings.TrimSpace(entry[1]), name).Hint(shellword.Join("sudo", "chmod", "-N", name))
	}
	return nil
}
