// Package ledger records what sessions could write and have made, in order to tell that from the user's own.
package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Set is a directory in nd7's state, with a file for each of some texts. The file holds its text, so that the user can find it.
type Set string

func (s Set) file(text string) string {
	sum := sha256.Sum256([]byte(text))
	return filepath.Join(string(s), hex.EncodeToString(sum[:16]))
}

// Add does nothing if the set has the text.
func (s Set) Add(text string) error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	if err := safefile.Create(s.file(text), text+"\n"); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Has reports whether a text has been added.
func (s Set) Has(text string) bool { return safefile.Exists(s.file(text)) }

// Remove takes a text out.
func (s Set) Remove(text string) error { return os.RemoveAll(s.file(text)) }

// List returns the texts. It leaves out a file that is still being written.
func (s Set) List() (texts []string) {
	entries, _ := os.ReadDir(string(s)) // An empty set has no directory.
	for _, e := range entries {
		data, _ := safefile.Read(filepath.Join(string(s), e.Name()), 1<<16)
		if text, whole := strings.CutSuffix(string(data), "\n"); whole {
			texts = append(texts, text)
		}
	}
	return texts
}

// Written has the real paths that any session could write. Each is added before that.
type Written struct{ Set }

// WrittenIn returns the set in a state directory.
func WrittenIn(stateDir string) Written { return Written{Set(filepath.Join(stateDir, "written"))} }

// Holds reports whether a session could ever write a real path, or a directory above it.
func (w Written) Holds(path string) bool {
	for ; path != "/" && path != "."; path = filepath.Dir(path) {
		if w.Has(path) {
			return true
		}
	}
	return false
}

// Remotes has the git remotes that sessions have added without a question.
type Remotes struct{ set Set }

// RemotesIn returns the set in a state directory.
func RemotesIn(stateDir string) Remotes { return Remotes{Set(filepath.Join(stateDir, "remotes"))} }

// remoteTexts names the repository both by its path and by its identity, which a move keeps.
func remoteTexts(r git.Remote) []string {
	remote := fmt.Sprintf(" %q %q", r.Name, r.URL)
	return []string{strconv.Quote(r.CommonDir) + remote, fmt.Sprint(safefile.IdentityOf(r.CommonDir)) + remote}
}

// Add must be called before the remotes are kept.
func (r Remotes) Add(remotes []git.Remote) (err error) {
	for _, remote := range remotes {
		for _, text := range remoteTexts(remote) {
			err = errors.Join(err, r.set.Add(text))
		}
	}
	return err
}

// Has reports whether a session has given a repository a remote with that name and URL.
func (r Remotes) Has(remote git.Remote) bool {
	return slices.ContainsFunc(remoteTexts(remote), r.set.Has)
}

// BranchesIn returns the names of the branches that a project's sessions have created in a repository at a code host.
func BranchesIn(stateDir, project, repository string) Set {
	return Set(Set(filepath.Join(stateDir, "branches")).file(project + "\n" + repository))
}
