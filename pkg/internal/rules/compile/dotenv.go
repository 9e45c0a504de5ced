package compile

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var (
	// exampleWords mark a file that shows which variables there are, and not their values.
	exampleWords = []string{"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}
	// notSearched are directories that hold other people's files, and many of them.
	notSearched = []string{".git", "node_modules", "site-packages"}
)

// isDotenv reports whether a file's name is .env, .env.NAME or NAME.env, and not that of an example.
func isDotenv(name string) bool {
	name = strings.ToLower(name)
	if !strings.HasPrefix(name, ".env.") && !strings.HasSuffix(name, ".env") {
		return false
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".-_", r) })
	return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(exampleWords, word) })
}

// hideDotenv hides the .env files that the project has, and the two usual ones even if they appear later.
func (b *builder) hideDotenv(source policy.Source) {
	project := b.Policy.Project
	b.hideFile(filepath.Join(project, ".env"), source)
	b.hideFile(filepath.Join(project, ".env.local"), source)
	// The function turns each error into a warning, so the walk returns none.
	_ = filepath.WalkDir(project, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			b.Warnings = append(b.Warnings, ui.Notef("the %s may have missed a file: %v", source, err))
		case e.IsDir() && path != project && slices.Contains(notSearched, e.Name()):
			return fs.SkipDir
		case e.IsDir() || !isDotenv(e.Name()):
		case policy.CheckPath(b.Real(path)) != nil:
			b.Warnings = append(b.Warnings, ui.Notef("the %s does not hide %s: no rule can hold its name", source, path))
		default:
			b.hideFile(path, source)
		}
		return nil
	})
}
