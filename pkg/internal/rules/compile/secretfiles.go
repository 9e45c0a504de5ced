package compile

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// HoldsSecret reports whether the redactor recognises a secret in a small file of text.
func HoldsSecret(path string) bool {
	const maxSize = 128 << 10
	text, _ := safefile.Read(path, maxSize) // A larger file is a program or its data.
	return utf8.Valid(text) && !bytes.Equal(text, redact.Redactor{}.Text(syntaxOf(path), text))
}

// syntaxOf guesses a file's syntax from its name.
func syntaxOf(path string) redact.Syntax {
	const code = "c cc cpp h cs go java kt js jsx mjs cjs ts tsx lua php py rb rs swift"
	switch extension := strings.TrimPrefix(filepath.Ext(path), "."); {
	case strings.HasSuffix(extension, "sh"):
		return redact.Shell
	case slices.Contains(strings.Fields(code), extension):
		return redact.Code
	}
	return redact.Data
}

// hideInOtherRepositories keeps the secrets of a repository hidden where one of the user's grants opens it only for reading.
// before is a policy without those grants.
func (b *builder) hideInOtherRepositories(grants []policy.Rule, before *policy.Policy) error {
	for _, r := range slices.Clone(grants) {
		_, fromPreset := r.Source.Preset()
		if r.Kind != policy.Read || fromPreset || r.Source == policy.FromCore || b.RepositoryRoot(r.Path) != r.Path {
			continue
		}
		if !before.Closed(policy.Command, r.Path) || b.planted(r.Path) || b.Policy.HoldsProject(r.Path) {
			continue
		}
		files, err := SecretsIn(r.Path, false)
		if err != nil {
			return err
		}
		for _, file := range files {
			b.add(policy.Rule{Kind: policy.Hide, Path: file, Source: fromHome})
		}
	}
	return nil
}

// Tracked returns the set of the files that a repository tracks, and of the directories that hold them.
func Tracked(root string) map[string]bool {
	tracked := map[string]bool{}
	_ = git.At(root).Tracked(func(name string) { // Without an index, more is hidden.
		for path := filepath.Join(root, name); len(path) >= len(root) && !tracked[path]; path = filepath.Dir(path) {
			tracked[path] = true
		}
	})
	return tracked
}

// SecretsIn returns the .env files below a directory, and the other files that are secret by their names or their content,
// unless the directory is a repository that tracks them, as it does a test's key.
// It reads every file if readAll is true. Otherwise it reads those near tracked ones, and so leaves out a build's output.
func SecretsIn(root string, readAll bool) (files []string, err error) {
	tracked := Tracked(root)
	read := 0
	isSecret := func(path string) bool {
		dir := filepath.Dir(path)
		// A directory with tracked files has source code, whatever its name.
		if SecretName(filepath.Base(path)) || (!tracked[dir] && SecretName(strings.TrimPrefix(path, root))) {
			return true
		}
		if !readAll && !tracked[dir] && !tracked[filepath.Dir(dir)] {
			return false
		}
		read++
		return HoldsSecret(path)
	}
	searched := policy.Patterns{System: policy.Linux, Rules: []policy.Rule{dotenv.Rule(root)}}
	directories := 0
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && len(searched.In(path).Rules) == 0:
			return fs.SkipDir
		case entry.IsDir():
			directories++
		case entry.Type().IsRegular() && (dotenv.Matches(entry.Name()) || (!tracked[path] && isSecret(path))):
			files = append(files, path)
		}
		if directories > glob.MaxDirectories || len(files) > maxMatches || (readAll && read > maxMatches) {
			return fmt.Errorf("%s is too large to search for its secrets: name a directory inside it", root)
		}
		return nil
	})
	return slices.DeleteFunc(files, func(path string) bool { return policy.CheckPath(path) != nil }), err
}
