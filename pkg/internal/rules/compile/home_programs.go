package compile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/mention"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// manifests holds, by a script's extension, the file that marks the top of its package.
var manifests = map[string]string{".js": "package.json", ".mjs": "package.json", ".cjs": "package.json", ".ts": "package.json", ".py": "pyproject.toml", ".rb": "Gemfile"}

// command follows the words of a command that name files.
func (f *follower) command(by origin, m mention.Mention) {
	for _, word := range mention.Words(m.Text) {
		path := f.Program(f.expand(word))
		if isRelative(path) {
			continue
		}
		path = f.Abs(path)
		info, err := os.Stat(path)
		switch {
		case err != nil:
			continue
		case info.IsDir() && m.Kind == mention.Server && isPackage(path):
			f.need(by, f.packageFiles(path)...)
			continue
		case info.IsDir(): // The command may enter it, and name its script from there.
			f.want(by, path)
			f.entriesNamed(by, path, func(entry string) bool { return agent.IsScript(entry, 0) && mention.HasWord(m.Text, entry) })
			continue
		case agent.IsScript(path, info.Mode()):
			f.program(by, path)
		case m.Kind == mention.SignIn, m.Kind == mention.Hook && !SecretName(filepath.Base(path)):
			f.need(by, path)
		default:
			f.want(by, path)
		}
		if by.trusted && m.Kind != mention.Server {
			f.hookFiles = append(f.hookFiles, path)
		}
	}
}

// program follows a program that settings run.
func (f *follower) program(by origin, name string) {
	f.need(by, name)
	by.trusted = by.trusted && f.own(name)
	actual := f.Real(name)
	if !f.inHome(actual) || !f.first("program "+name, by) {
		return
	}
	if by.trusted {
		f.show = append(f.show, f.installation(name)...)
	}
	if strings.Contains(actual, "/node_modules/") {
		return
	}
	if top := f.packageOf(actual); top != "" && by.trusted {
		f.need(by, f.packageFiles(top)...)
	} else if IsScript(actual) || agent.IsScript(actual, 0) {
		f.script(origin{name, by.trusted}, name)
	}
}

// script shows the files near a script that it names, such as its modules. Code decides nothing further:
// any other path in it only brings a warning, since a guard that cannot read its rules may let everything pass.
func (f *follower) script(by origin, name string) {
	const maxSize = 256 << 10
	data, _ := safefile.ReadLinked(name, maxSize)
	text := string(data)
	for _, word := range mention.Words(text) {
		if path := f.expand(word); !isRelative(path) && f.inHome(f.Abs(path)) {
			f.want(by, f.Abs(path))
		}
	}
	for _, dir := range slices.Compact([]string{filepath.Dir(f.ownName(name)), filepath.Dir(f.Real(name))}) {
		f.entriesNamed(by, dir, func(entry string) bool {
			if extension := filepath.Ext(entry); manifests[extension] != "" { // A module is imported without its extension.
				entry = strings.TrimSuffix(entry, extension)
			}
			return mention.HasWord(text, entry)
		})
		f.entriesNamed(by, filepath.Dir(dir), func(entry string) bool { return mention.HasPathPart(text, entry) })
		for _, relative := range mention.Upward(text) {
			if path := filepath.Join(dir, relative); exists(path) && !f.shared(filepath.Dir(path)) {
				f.nearby(by, path)
			}
		}
	}
	f.inAgentDir(by, text)
}

// inAgentDir follows the entries of the agent's directory that a script or a file of instructions names. People keep their own files there.
func (f *follower) inAgentDir(by origin, text string) {
	if d := f.AgentDir; d != nil && (strings.Contains(text, f.stateOwner().Dir) || strings.Contains(text, f.stateOwner().DirVariable)) {
		f.entriesNamed(by, d.Path, func(entry string) bool { return slices.Contains(d.unshown, entry) && mention.HasPathPart(text, entry) })
	}
}

// entriesNamed follows some entries of a directory.
func (f *follower) entriesNamed(by origin, dir string, named func(entry string) bool) {
	if f.shared(dir) || f.Policy.HoldsProject(dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if named(e.Name()) {
			f.nearby(by, filepath.Join(dir, e.Name()))
		}
	}
}

// nearby follows a file or a directory that lies near the file which names it.
func (f *follower) nearby(by origin, path string) {
	switch linked := f.Real(path) != f.ownName(path); {
	case !isCode(filepath.Base(path)), linked && !f.untouched(path), exists(filepath.Join(path, git.DotGit)):
		f.want(by, path)
	case agent.IsScript(path, 0):
		f.program(by, path)
	default:
		f.need(by, path)
		f.links(by, path)
	}
}

// packageOf returns the top of the package that a script belongs to, or "".
func (f *follower) packageOf(script string) string {
	manifest := manifests[filepath.Ext(script)]
	for dir := filepath.Dir(script); manifest != "" && !f.shared(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, manifest)) {
			return dir
		}
	}
	return ""
}

func isPackage(dir string) bool {
	for _, manifest := range manifests {
		if exists(filepath.Join(dir, manifest)) {
			return true
		}
	}
	return false
}

// packageFiles returns what a package needs to run. That leaves out its .env and its .git.
func (f *follower) packageFiles(dir string) (paths []string) {
	if f.shared(f.Real(dir)) {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if isCode(e.Name()) && (e.Type() != fs.ModeSymlink || f.untouched(filepath.Join(dir, e.Name()))) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return append(paths, f.installation(filepath.Join(dir, ".venv", "bin", "python"))...)
}

// isCode reports whether an entry beside a program is, by its name, a part of that program and no login.
func isCode(name string) bool {
	return name == ".python-version" || (!strings.HasPrefix(name, ".") && !SecretName(name))
}
