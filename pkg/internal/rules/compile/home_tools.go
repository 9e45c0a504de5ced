package compile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var (
	// prefixParts are what a program needs beside its bin directory. Anything else there, such as a login, stays closed.
	prefixParts = strings.Fields("bin lib lib64 libexec share include pyvenv.cfg")
	// toolchainMarks are files that make a directory an installation of Go, Java or conda, all of which is needed.
	toolchainMarks = []string{"go.env", "lib/modules", "conda-meta"}
)

// revealTools reveals the presets' installations, the programs on PATH, and the files around the project that tools look for.
func (b *builder) revealTools() {
	for _, p := range preset.All() {
		// A toolchain whose preset is left out loses only the right to write its caches.
		if !slices.Contains(b.Policy.Presets, p.Name) && (!p.Default || p.Finds == preset.Agent) {
			continue
		}
		for _, rules := range p.For(b.System) {
			patterns := slices.Concat(rules.Show, rules.Protect)
			if p.Finds == "" {
				patterns = slices.Concat(rules.CachePaths(), patterns, rules.Write)
			}
			b.reveal(b.present(patterns)...)
			for _, pattern := range rules.ProtectDir { // These may be made only as the agent starts.
				b.reveal(b.firstPath(pattern))
			}
		}
	}
	b.revealPath()
	for _, program := range b.Essentials(b.options) {
		b.reveal(b.installation(program)...)
	}
	b.reveal(b.installation(b.options.Program)...)
	for _, r := range b.Policy.Rules {
		if r.Kind == policy.Exec {
			b.reveal(b.installation(r.Path)...)
		}
	}
	b.revealWorktrees()
}

// present returns the files that some patterns may mean. Only the last part of a pattern may have a *.
func (b *builder) present(patterns []string) (paths []string) {
	for _, pattern := range patterns {
		for _, name := range b.everyPath(pattern) {
			paths = append(paths, matching(name)...)
		}
	}
	return slices.DeleteFunc(paths, func(name string) bool { return !exists(name) })
}

// revealPath reveals the directories on the user's PATH and the agent's, and the programs that their links lead to.
func (b *builder) revealPath() {
	for _, entry := range filepath.SplitList(b.Machine.Env.Get("PATH") + ":" + b.needs.Env.Get("PATH")) {
		if isRelative(entry) {
			continue
		}
		dir := b.Real(entry)
		if dir == "/usr/bin" || dir == "/usr/sbin" || b.shared(dir) {
			continue
		}
		// In a directory that a session could write, such as another project's virtual environment, no symlink counts.
		if steered := func(link string) bool { return !b.untouched(link) }; slices.ContainsFunc(b.resolve(entry).links, steered) {
			continue
		}
		b.reveal(append(b.prefixOf(dir), entry)...)
		if !b.untouched(dir) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		targets := map[string]bool{} // A version manager has hundreds of links to one program.
		for _, e := range entries {
			link := filepath.Join(dir, e.Name())
			if e.Type() != fs.ModeSymlink {
				continue
			}
			target, _ := os.Readlink(link)
			if !targets[target] && (b.inHome(dir) || b.inHome(target)) && !isDir(link) {
				targets[target] = true
				b.reveal(b.installation(link)...)
			}
		}
	}
}

// hideBesidePrograms hides the files with a secret's name at the top of each revealed directory of programs or libraries.
// It leaves programs, certificates, and what the agent's settings need.
func (b *builder) hideBesidePrograms(needed []string) {
	dirs := filepath.SplitList(b.Machine.Env.Get("PATH"))
	for _, r := range b.revealed {
		if slices.Contains([]string{"bin", "lib", "libexec"}, filepath.Base(r.Path)) {
			dirs = append(dirs, r.Path)
		}
	}
	slices.Sort(dirs)
	outline := b.outline()
	for _, dir := range slices.DeleteFunc(slices.Compact(dirs), isRelative) {
		if dir = b.Real(dir); !outline.Closed(dir) || b.shared(dir) {
			continue
		}
		entries, _ := os.ReadDir(dir) // The session could not list it either.
		for _, e := range entries {
			if !e.Type().IsRegular() || !SecretName(e.Name()) {
				continue
			}
			path := filepath.Join(dir, e.Name())
			isProgram := !strings.HasPrefix(e.Name(), ".") && unix.Access(path, unix.X_OK) == nil
			if !isProgram && !onlyCertificates(path) && !slices.ContainsFunc(needed, func(name string) bool { return b.Real(name) == path }) {
				b.hideFile(path, fromHome)
			}
		}
	}
}

func (b *builder) inHome(path string) bool {
	return slices.ContainsFunc(b.closable(), func(dir string) bool { return b.System.Within(path, dir) })
}

// installation returns a program, with the parts of its installation and of its interpreter's.
func (b *builder) installation(program string) (paths []string) {
	const maxInterpreters = 4
	programs := []string{program}
	for i := 0; i < len(programs) && i <= maxInterpreters; i++ {
		to := b.resolve(programs[i])
		if isRelative(programs[i]) || to.err != nil || slices.ContainsFunc(append(to.links, to.real), b.planted) {
			continue
		}
		paths = append(paths, programs[i])
		// The python of a virtual environment is a link, and needs both that environment and its own prefix.
		for _, name := range append(to.links, to.real) {
			if above, _, found := strings.Cut(name, "/node_modules/"); found {
				paths = append(paths, filepath.Join(above, "node_modules"))
			} else if !isDir(name) {
				paths = append(paths, b.prefixOf(filepath.Dir(name))...)
			}
		}
		programs = append(programs, b.Helpers(to.real)...)
	}
	return paths
}

// prefixOf returns what the programs in a real directory need beside them.
func (b *builder) prefixOf(dir string) []string {
	prefix := dir
	if name := filepath.Base(dir); name == "bin" || name == "sbin" || name == "libexec" {
		prefix = filepath.Dir(dir)
	}
	if parts, known := b.prefixes[prefix]; known || b.shared(prefix) || !b.inHome(prefix) {
		return parts
	}
	parts := []string{prefix}
	if len(entriesOf(prefix, toolchainMarks)) == 0 {
		parts = slices.DeleteFunc(entriesOf(prefix, prefixParts), func(part string) bool { return b.Real(part) != part && !b.untouched(part) })
	}
	if b.prefixes == nil {
		b.prefixes = map[string][]string{}
	}
	b.prefixes[prefix] = parts
	return parts
}

// entriesOf returns the paths of those of some names that a directory has.
func entriesOf(dir string, names []string) (paths []string) {
	for _, name := range names {
		if path := filepath.Join(dir, name); exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// revealWorktrees reveals the other work trees of the project's repository. A session can forge only one side of a pointer.
func (b *builder) revealWorktrees() {
	root := b.RepositoryRoot(b.Policy.Project)
	repo := git.At(root)
	b.reveal(root, b.WorkspaceRoot(b.Policy.Project))
	if root == "" || !repo.Verified() {
		return
	}
	b.reveal(repo.CommonDir)
	if filepath.Base(repo.CommonDir) == git.DotGit {
		b.reveal(filepath.Dir(repo.CommonDir))
	}
	for _, w := range git.Worktrees(repo.CommonDir) {
		if w.Verified {
			b.reveal(w.Root)
		}
	}
}
