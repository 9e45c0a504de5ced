package approval

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Closed reports whether a profile cannot see a path only because the home directory is closed, so that the user may be asked for it.
func (j Judge) Closed(profile policy.Profile, path string) bool {
	return path != "" && j.Policy.Decide(profile, policy.Action{Op: policy.OpRead, Path: path}).Rule.Kind == policy.Close && !j.private(path)
}

// secretDirs are the names of directories in which people keep secrets.
var secretDirs = []string{"secret", "secrets", "credentials", "creds", "passwords", "tokens", "keys"}

// private reports whether a closed path counts as hidden: its name says that it is a secret, or it holds an agent's data on other projects.
func (j Judge) private(path string) bool {
	if !isDir(path) && compile.SecretName(filepath.Base(path)) {
		return true
	}
	// Inside a repository, a directory of such a name has source code.
	for dir := cmp.Or(j.RepositoryRoot(path), path); !j.HoldsHome(dir); dir = filepath.Dir(dir) {
		if slices.Contains(secretDirs, strings.ToLower(strings.TrimPrefix(filepath.Base(dir), "."))) {
			return true
		}
	}
	for _, known := range registry.All {
		files := known.Files(j.AgentHost())
		for _, place := range slices.Concat(files.Dirs, files.MoreDirs, []string{files.StateFile}) {
			// An entry that is closed by its own name is none of the agent's data.
			if place != "" && j.System.Within(path, j.Real(place)) {
				return filepath.Dir(j.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: path}).Rule.Path) != j.Real(place)
			}
		}
	}
	return false
}

// ToRead returns what to offer for a closed path that exists: its repository, or else its directory, or else the path alone.
func (j Judge) ToRead(path string) string {
	wider := []string{j.RepositoryRoot(path)}
	// A program's login lies beside its other files.
	if !isDir(path) && !j.InSettings(path) {
		wider = append(wider, filepath.Dir(path))
	}
	for _, dir := range wider {
		if dir != "" && j.Closed(policy.Command, dir) && j.readableWhole(dir) == nil {
			return dir
		}
	}
	return path
}

// readableWhole returns nil if the user may be asked to open a closed path for reading, with all that is in it.
func (j Judge) readableWhole(path string) error {
	if j.HoldsMuch(path) {
		return errMuch
	}
	if j.RepositoryRoot(path) == path { // The grant leaves its secrets hidden.
		return nil
	}
	if !isDir(path) {
		return j.checkSettings(path)
	}
	secrets, err := compile.SecretsIn(path)
	if slices.ContainsFunc(secrets, func(file string) bool {
		return j.Policy.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: file}).Rule.Kind == policy.Close
	}) {
		return errKey
	}
	return err
}

// checkSettings refuses a program's file in which nd7 recognises a secret, whatever its name.
func (j Judge) checkSettings(path string) error {
	if !j.holdsSettings(path) {
		return nil
	}
	text, _ := safefile.Read(path, compile.MaxSettingsSize) // A larger file is a program or its data.
	if utf8.Valid(text) && !bytes.Equal(text, redact.Redactor{}.Text(redact.Data, text)) {
		return errKey
	}
	return nil
}

// HoldsMuch reports whether a directory has the files of many programs or of many matters, as one above the project has.
func (j Judge) HoldsMuch(dir string) bool {
	return j.Shared(dir) || j.TooWide(dir) || (j.System.Within(j.Policy.Project, dir) && j.RepositoryRoot(dir) == "")
}

// InSettings reports whether a path is where programs keep their own files in the home directory.
func (j Judge) InSettings(path string) bool {
	name := ui.Tilde(path, j.Home)
	return strings.HasPrefix(name, "~/.") || strings.HasPrefix(name, "~/Library/")
}

// holdsSettings is InSettings, but for caches.
func (j Judge) holdsSettings(path string) bool {
	return j.InSettings(path) && !strings.Contains(strings.ToLower(ui.Tilde(path, j.Home)), "cache")
}

// RevealWarning returns what the user should know of a grant to read or write a closed path, or "".
func (j Judge) RevealWarning(r policy.Rule) string {
	_, missing := Nearest(r.Path)
	switch {
	case missing != "" || !j.Closed(policy.Command, r.Path):
		return ""
	case j.holdsSettings(r.Path):
		return "a program may keep its login there, which the agent could then read and send on"
	case r.Kind == policy.Write && isDir(r.Path):
		return "the agent can then also read all that is there"
	case r.Kind == policy.Read && j.readableWhole(r.Path) != nil:
		return errKey.Error()
	}
	return ""
}

// JoinWarnings makes one warning of several, of which some may be "".
func JoinWarnings(warnings ...string) string {
	return strings.Join(slices.DeleteFunc(warnings, func(w string) bool { return w == "" }), "; ")
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
