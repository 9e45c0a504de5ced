package approval

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Closed reports whether a profile cannot see a path only because the home directory is closed, so that the user may be asked for it.
func (j Judge) Closed(profile policy.Profile, path string) bool {
	return path != "" && j.Policy.Decide(profile, policy.Action{Op: policy.OpRead, Path: path}).Rule.Kind == policy.Close && !j.private(path)
}

// isSecret reports whether a path is a secret by its name, or is a program's file or an untracked one in which nd7 recognises a secret.
func (j Judge) isSecret(path string) bool {
	name := ui.Tilde(path, j.Home)
	if safefile.IsDir(path) {
		name += "/"
	}
	root := j.RepositoryRoot(path)
	if root == "" {
		return compile.SecretName(name) || (j.holdsSettings(path) && compile.HoldsSecret(path))
	}
	if _, base := filepath.Split(name); compile.SecretName(ui.Tilde(root, j.Home) + "/" + base) {
		return true
	}
	// What is tracked is source code, whatever its directory is called.
	return (compile.SecretName(name) || compile.HoldsSecret(path)) && !compile.Tracked(root)[path]
}

// private reports whether a closed path counts as hidden: it is a secret, or it holds an agent's data on other projects.
func (j Judge) private(path string) bool {
	if j.isSecret(path) {
		return true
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
	if !safefile.IsDir(path) && !j.InSettings(path) {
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
	// A file with a secret is not closed but hidden, and the grant of a repository leaves its secrets hidden.
	if !safefile.IsDir(path) || j.RepositoryRoot(path) == path {
		return nil
	}
	secrets, err := compile.SecretsIn(j.Top(path), j.holdsSettings(path))
	if slices.ContainsFunc(secrets, func(file string) bool {
		return j.System.Within(file, path) && j.Policy.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: file}).Rule.Kind == policy.Close
	}) {
		return errKey
	}
	return err
}

// HoldsMuch reports whether a directory has the files of many programs or of many matters, as one above the project has.
func (j Judge) HoldsMuch(dir string) bool {
	return j.TooWide(dir) || (j.Policy.HoldsProject(dir) && j.RepositoryRoot(dir) == "")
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
	case r.Kind == policy.Write && safefile.IsDir(r.Path):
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
