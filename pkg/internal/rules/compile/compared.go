package compile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ComparedDirs returns the writable directories in which an agent, an editor or a shell may be
// started: those from the working directory to the top of its repository, and those that the user has granted.
func ComparedDirs(m Machine, p *policy.Policy) (dirs []string) {
	dirs = []string{p.Project, m.RepositoryRoot(p.Project)}
	for dir := m.Dir; m.System.Within(dir, p.Project) && dir != p.Project; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	for _, r := range p.InForce(policy.Command) {
		if grantedByUser(r) && !m.System.Within(r.Path, p.Project) && !m.HoldsHome(r.Path) && safefile.IsDir(r.Path) {
			dirs = append(dirs, r.Path)
		}
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" || p.Access(policy.Command, dir) != policy.Writable })
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// ComparedFiles returns the paths of the table's files in those directories.
func ComparedFiles(m Machine, p *policy.Policy) (paths []string) {
	if !slices.Contains(p.Presets, string(preset.ProjectFiles)) {
		return nil
	}
	for _, dir := range ComparedDirs(m, p) {
		for _, f := range table.All() {
			paths = append(paths, projectPaths(f, dir)...)
		}
	}
	return paths
}

// agentsFiles returns the table's entries for the agents' files in a project. An agent obeys them in whichever directory it starts.
func agentsFiles() []table.File {
	return slices.DeleteFunc(slices.Clone(table.All()), func(f table.File) bool {
		return f.In != table.InProject || registry.Named(f.Owner) == nil
	})
}

// agentsEntries returns the names with which the paths of those files begin.
func agentsEntries() (names []string) {
	for _, f := range agentsFiles() {
		for _, path := range f.Paths {
			name, _, _ := strings.Cut(path, "/")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NestedFiles returns the paths of the agents' files that are in a subdirectory. It leaves out node_modules, where nobody starts an agent.
func NestedFiles(m Machine, p *policy.Policy, dir string) (paths []string) {
	if !slices.Contains(p.Presets, string(preset.ProjectFiles)) || strings.Contains(dir+"/", "/node_modules/") || m.HoldsHome(dir) {
		return nil
	}
	for _, f := range agentsFiles() {
		paths = append(paths, projectPaths(f, dir)...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !safefile.Exists(path) })
}

// projectPaths returns the paths of an entry of the table in a project, or none if it lies elsewhere.
func projectPaths(f table.File, project string) (paths []string) {
	for _, name := range f.Paths {
		if f.In == table.InProject {
			paths = append(paths, filepath.Join(project, name))
		}
	}
	return paths
}

// Exempt reports whether the user has granted a compared file by name, or a directory such as .claude that holds it.
func Exempt(m Machine, p *policy.Policy, path string) bool {
	dirs := ComparedDirs(m, p)
	return slices.ContainsFunc(p.InForce(policy.Command), func(r policy.Rule) bool {
		inside := slices.ContainsFunc(dirs, func(dir string) bool { return r.Path != dir && m.System.Within(r.Path, dir) })
		return grantedByUser(r) && inside && !slices.Contains(dirs, r.Path) && m.System.Within(path, r.Path)
	})
}
