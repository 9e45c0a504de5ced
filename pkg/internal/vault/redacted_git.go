package vault

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
)

// showToGit has the copy of one of git's files include the copies of the others, and returns its path inside.
// The variable replaces both of the user's files, so the copy of the second begins by including the first.
func (r *Redacted) showToGit(c *redactedCopy, all []compile.RedactedFile) string {
	all = slices.DeleteFunc(slices.Clone(all), func(f compile.RedactedFile) bool { return f.Variable != c.Variable })
	nameOf := func(i int) string { return filepath.Join("git", strconv.Itoa(i)+"-"+filepath.Base(all[i].Name)) }
	copyOf := func(path string) string {
		actual := r.session.Real(path)
		if i := slices.IndexFunc(all, func(f compile.RedactedFile) bool { return f.Path == actual }); i >= 0 {
			return filepath.Join(r.shared.Inside, nameOf(i))
		}
		return path
	}
	own := slices.Index(all, c.RedactedFile)
	first := ""
	if !c.Included && own > 0 {
		first = copyOf(all[0].Path)
	}
	c.show = func(content []byte, _ bool) error {
		return sharedFiles(r.shared.Outside).write(nameOf(own), r.session.Git().Relocate(content, c.Name, first, copyOf), 0o400)
	}
	return filepath.Join(r.shared.Inside, nameOf(own))
}

// showToRepository has git include a copy of a repository's hidden config, in that repository alone.
// It returns git's parameters with that include before them.
func (r *Redacted) showToRepository(c *redactedCopy, parameters string) (string, error) {
	files := sharedFiles(r.shared.Outside)
	name := filepath.Join("git", "repository-"+strconv.Itoa(len(r.copies)))
	c.show = func(content []byte, granted bool) error {
		if granted { // git now reads the file itself, and would have each remote twice.
			content = nil
		}
		return files.write(name+"-config", r.session.Git().Relocate(content, c.Name, "", r.session.Inside), 0o400)
	}
	err := files.write(name, []byte(git.IncludeIn(r.session.Inside(filepath.Dir(c.Path)), filepath.Base(name)+"-config")), 0o400)
	return strings.TrimSpace(git.IncludeParameter(filepath.Join(r.shared.Inside, name)) + " " + parameters), err
}
