package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// The tests have no network, and may run as a user who can read neither the checkout nor the caches.
// So the process that started them installs each thing that they need, when a test first asks for it.
const installerSocket = "installer"

// installers returns, by name, the functions that each put one thing in the work directory under that name.
func installers() map[string]func() error {
	all := map[string]func() error{"release": installRelease, "plain": func() error { return build("plain", "") }, "managed": installManaged}
	for name, pinned := range npmPackages {
		all[name] = func() error { return installNPMPackage(name, pinned) }
	}
	for _, version := range ClaudeVersions {
		all[version] = func() error { return installClaude(version) }
	}
	for name, install := range all {
		all[name] = sync.OnceValue(install)
	}
	return all
}

// serveInstalls answers each line that names a thing with the error of its installation, or with nothing.
func serveInstalls() (io.Closer, error) {
	l, err := net.Listen("unix", Work(installerSocket))
	if err != nil {
		return nil, err
	}
	all := installers()
	go Accept(l, func(c net.Conn) {
		name, _ := bufio.NewReader(c).ReadString('\n')
		install, ok := all[strings.TrimSpace(name)]
		if !ok {
			fmt.Fprintf(c, "the harness cannot install %q", name)
		} else if err := install(); err != nil {
			fmt.Fprint(c, err)
		}
	})
	return l, os.Chmod(Work(installerSocket), 0o666)
}

// install returns the directory of a thing that installers names. The directory is missing if this machine cannot install it.
func install(name string) (string, error) {
	c, err := net.Dial("unix", Work(installerSocket))
	if err != nil {
		return "", err
	}
	defer c.Close()
	if _, err := fmt.Fprintln(c, name); err != nil {
		return "", err
	}
	failure, err := io.ReadAll(c)
	if len(failure) > 0 {
		err = errors.New(string(failure))
	}
	return Work(name), err
}

// PlainBin returns a directory of binaries that were built without the testseams tag.
func (w *Workspace) PlainBin() string {
	w.T.Helper()
	dir, err := install("plain")
	w.Must(err)
	return dir
}

// cached returns a directory of the user's cache, and has it filled first if it is new.
// The finished directory is renamed into place, so that concurrent test runs never see a partial one.
func cached(name string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "nd7", name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return "", err
	}
	defer func() { report(os.RemoveAll(partial)) }()
	if err := fill(partial); err != nil {
		return "", err
	}
	if err := os.Rename(partial, dir); !errors.Is(err, os.ErrExist) {
		return dir, err
	}
	return dir, nil
}

// shell runs a script in the root of the checkout, with args as $1, $2 and so on.
func shell(script string, args ...string) error {
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Dir = Repo()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return nil
}
