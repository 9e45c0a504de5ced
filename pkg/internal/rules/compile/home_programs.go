package compile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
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
		case info.IsDir():
			f.want(by, path)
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

// script shows the files beside a script whose names it has, such as its modules. Code decides nothing
// further: any other path in it only brings a warning, since a guard that cannot read its rules may let everything pass.
func (f *follower) script(by origin, name string) {
	const maxSize = 256 << 10
	data, _ := safefile.ReadLinked(name, maxSize)
	text := string(data)
	for _, word := range mention.Words(text) {
		if path := f.expand(word); !isRelative(path) && f.inHome(f.Abs(path)) {
			f.want(by, f.Abs(path))
		}
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' })
	for _, dir := range slices.Compact([]string{filepath.Dir(f.ownName(name)), filepath.Dir(f.Real(name))}) {
		if f.shared(dir) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			extension := filepath.Ext(e.Name())
			named := strings.Contains(text, e.Name())
			if extension == "" || manifests[extension] != "" { // A module is imported without its extension.
				named = slices.Contains(words, strings.TrimSuffix(e.Name(), extension))
			}
			switch {
			case !named:
			case !isCode(e.Name()), e.Type() == fs.ModeSymlink && !f.untouched(path):
				f.want(by, path)
			case agent.IsScript(path, 0):
				f.program(by, path)
			default:
				f.need(by, path)
			}
		}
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
	if extension := filepath.Ext(name); strings.HasSuffix(extension, "sh") { // People keep variables in secrets.sh.
		name = strings.TrimSuffix(name, extension)
	}
	return name == ".python-version" || (!strings.HasPrefix(name, ".") && !SecretName(name))
}
