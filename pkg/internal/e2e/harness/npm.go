package harness

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
)

// npmPackages are the pinned packages that the tests run, apart from Claude Code.
var npmPackages = map[string]string{
	"codex":    "@openai/codex@0.177.3",
	"copilot":  "@github/copilot@1.0.102",
	"gemini":   "@google/gemini-cli@0.72.0",
	"opencode": "opencode-ai@1.19.5",
	"bun":      "bun@1.5.0",
	"husky":    "husky@9.1.7",
	"lefthook": "lefthook@2.3.3",
	"vite":     "vite@8.4.6",
	"yarn":     "@yarnpkg/cli-dist@4.19.0",
}

// NPMPackage returns a node_modules directory that holds one of npmPackages.
func (w *Workspace) NPMPackage(name string) string {
	w.T.Helper()
	return filepath.Join(w.fromNPM(name), "node_modules")
}

// UseAgent puts a pinned agent on the workspace's PATH, and returns the node_modules directory that holds it.
func (w *Workspace) UseAgent(name string) string {
	w.T.Helper()
	onePassByDefault(w.T)
	modules := w.NPMPackage(name)
	w.Setenv("PATH=" + filepath.Join(modules, ".bin") + ":" + w.Bin + ":" + toolPath())
	return modules
}

func (w *Workspace) fromNPM(name string) string {
	w.T.Helper()
	dir, err := install(name)
	w.Must(err)
	if !w.Exists(dir) {
		Skip(w.T, "npm, to install "+name)
	}
	return dir
}

func installNPMPackage(name, pinned string) error { return linkFromNPM(name, pinned, "", name) }

// linkFromNPM puts a part of a package's node_modules in a new directory of the work directory.
// It does nothing on a machine that has no npm.
func linkFromNPM(name, pinned, part, dir string) error {
	if _, err := exec.LookPath("npm"); errors.Is(err, exec.ErrNotFound) {
		return nil
	}
	prefix, err := cached(name+"-"+pinned[strings.LastIndex(pinned, "@")+1:], func(prefix string) error {
		return shell(`npm install --ignore-scripts --no-audit --no-fund --prefix "$1" "$2"`, prefix, pinned)
	})
	if err != nil {
		return err
	}
	// The packages are large, so they are linked where that is possible.
	const script = `mkdir "$2" && { cp -RPl "$1" "$2" 2>/dev/null || { rm -rf "$2" && mkdir "$2" && cp -RP "$1" "$2"; }; }`
	return shell(script, filepath.Join(prefix, "node_modules", part), Work(dir))
}
