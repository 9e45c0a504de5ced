package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nd7-dev/nd7/packaging"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	profilePath   = "/etc/apparmor.d/nd7"
	maxBinarySize = 256 << 20
)

// Setup installs root-owned copies of the binaries, and where it is needed the
// AppArmor profile. It returns what it installed.
func Setup(from Binaries, on policy.System) ([]string, error) {
	to := RootOwned()
	self, err1 := safefile.Read(from.Self, maxBinarySize)
	exit, err2 := safefile.Read(from.Exit, maxBinarySize)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	if err := checkSource(from); err != nil {
		return nil, err
	}
	if from != to && packaged() {
		return nil, errPackaged
	}
	if on == policy.Darwin {
		if err := CheckSignature(from.Exit); err != nil {
			return nil, err
		}
	}
	for _, dir := range directories() {
		if err := makeRootDirectory(dir); err != nil {
			return nil, err
		}
	}
	// A rename replaces a symlink rather than follow it. If only the first is
	// done, the pair is stale, and nd7 run does not use it.
	if err := safefile.Write(to.Exit, exit, 0o755); err != nil {
		return nil, err
	}
	if err := safefile.Write(to.Self, self, 0o755); err != nil {
		return nil, err
	}
	installed := []string{to.Self, to.Exit}
	if !Restricted() {
		return installed, nil
	}
	if err := installProfile(); err != nil {
		return installed, err
	}
	return append(installed, system(profilePath)), nil
}

// installProfile keeps the AppArmor profile only if the parser accepts it. A
// rejected one would make the AppArmor service fail at each boot.
func installProfile() error {
	earlier, _ := os.ReadFile(system(profilePath)) // There is usually none.
	if err := safefile.Write(system(profilePath), packaging.AppArmor, 0o644); err != nil {
		return err
	}
	err := apparmor("--replace")
	switch {
	case err == nil:
		return nil
	case len(earlier) == 0 || bytes.Equal(earlier, packaging.AppArmor):
		return errors.Join(err, os.Remove(system(profilePath)))
	default:
		return errors.Join(err, safefile.Write(system(profilePath), earlier, 0o644))
	}
}

// checkSource is the start-up check, for the user who owns the nd7 that root was asked to run.
func checkSource(from Binaries) error {
	self, err := os.Stat(from.Self)
	if err != nil {
		return err
	}
	for _, name := range []string{from.Self, from.Exit, filepath.Dir(from.Exit)} {
		if err := checkOwnerIs(name, safefile.Owner(self)); err != nil {
			return err
		}
	}
	return nil
}

var errPackaged = errors.New("a package owns " + prefix + ": upgrade or remove nd7 with the package manager")

func packaged() bool {
	target, _ := os.Readlink(system("/usr/bin/nd7"))
	return target == prefix+"/bin/nd7"
}

// directories returns the directories of the installation, from the top down.
func directories() []string {
	return []string{system(filepath.Dir(prefix)), system(prefix), system(prefix + "/bin"), system(prefix + "/libexec")}
}

// checkRootDirectory, applied from the top down, proves that only root can change
// where the paths below lead. After it they are safe to use by name.
func checkRootDirectory(dir string) error {
	switch info, err := os.Lstat(dir); {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a symlink or a file, not a directory: nd7 follows no symlink there, so move it away", dir)
	case safefile.Owner(info) != 0:
		return ui.Notef("%s belongs to uid %d, who could replace what is in it", dir, safefile.Owner(info)).Hint(shellword.Join("sudo", "chown", "root", dir))
	case info.Mode()&0o022 != 0:
		return ui.Notef("%s can be changed by other users", dir).Hint(shellword.Join("sudo", "chmod", "go-w", dir))
	}
	return nil
}

func makeRootDirectory(dir string) error {
	made := os.Mkdir(dir, 0o755)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return made
	}
	if err := checkRootDirectory(dir); err != nil || (made != nil && dir == directories()[0]) {
		return err
	}
	return os.Chmod(dir, 0o755) // The mode must not depend on the umask.
}

// Remove undoes Setup, and returns what it removed. It leaves any other file,
// and so the directories that hold one.
func Remove() (removed []string, err error) {
	root := RootOwned()
	if packaged() {
		return nil, errPackaged
	}
	for _, dir := range directories() {
		if err := checkRootDirectory(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if _, statErr := os.Lstat(system(profilePath)); statErr == nil {
		_ = apparmor("--remove") // It fails if the profile is not loaded.
	}
	for _, name := range []string{system(profilePath), root.Self, root.Exit} {
		if removeErr := os.Remove(name); removeErr == nil {
			removed = append(removed, name)
		} else if !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	for _, dir := range []string{filepath.Dir(root.Self), filepath.Dir(root.Exit), system(prefix)} {
		_ = os.Remove(dir)
	}
	return removed, err
}

func apparmor(action string) error {
	if out, err := exec.Command(system("/sbin/apparmor_parser"), action, system(profilePath)).CombinedOutput(); err != nil {
		return fmt.Errorf("apparmor_parser rejects nd7's profile, so it is not installed: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

// SetupCommand returns the command that runs Setup. On Linux sudo has its own PATH.
func (b Binaries) SetupCommand(on policy.System) string {
	if dir := filepath.Dir(b.Self); on == policy.Darwin || dir == "/usr/bin" || dir == "/usr/local/bin" {
		return "sudo nd7 setup"
	}
	return shellword.Join("sudo", b.Self, "setup")
}
