package git

import (
	"cmp"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// LastTurn is the last that [Turn] returns.
const LastTurn = 2

// Turn returns when, from 0 to LastTurn, to read an entry of a directory while git may be at work. Git writes an object
// before the ref that names it, and packs refs and objects before it removes them, so this order misses none.
func Turn(name string, inGitDir bool) int {
	switch {
	case !inGitDir && name == DotGit, inGitDir && slices.Contains([]string{"HEAD", "index", "refs", tablesDir}, name):
		return 0
	case inGitDir && (name == "objects" || name == "lfs" || name == "pack"):
		return LastTurn
	}
	return 1
}

// IsUnit reports whether the files of a directory in a git directory are of use only as they were at one moment.
func IsUnit(dir string, has func(name string) bool) bool {
	return isPackDir(dir) || has(filepath.Base(tablesList))
}

func isPackDir(dir string) bool { return strings.HasSuffix(dir, "/objects/pack") }

// IsTransient reports whether an entry of a directory in a git directory is a lock, or a pack that is being written.
func IsTransient(dir, name string) bool {
	return strings.HasSuffix(name, ".lock") || (isPackDir(dir) && (strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".tmp-")))
}

// IsShared reports whether all work trees of a repository have a ref, or a name in the git directory, in common.
func IsShared(name string) bool {
	for _, own := range []string{"HEAD", "refs/bisect", "refs/rewritten", "refs/worktree", "info/sparse-checkout"} {
		if strings.HasPrefix(strings.TrimPrefix(name, logsDir+"/")+"/", own+"/") {
			return false
		}
	}
	top, _, _ := strings.Cut(name, "/")
	return slices.Contains(sharedNames, top)
}

// sharedNames are those in gitrepository-layout(5), and those of git-lfs and git-annex.
var sharedNames = strings.Fields(`annex branches common config description hooks info lfs logs lost-found
	objects packed-refs refs reftable remotes rr-cache shallow svn`)

// NamesWorkTree returns core.worktree as a git directory's config has it, or "".
func NamesWorkTree(gitDir string) string {
	return Repository{CommonDir: gitDir}.format().last("core.worktree").text
}

// ForgetWorkTree edits the config of a .git directory that no one else writes, so that its work tree is the directory that holds it.
func ForgetWorkTree(gitDir string) error {
	keys := []key{keyOf("core.worktree"), keyOf("core.bare")}
	for _, name := range []string{"config", worktreeConfig} {
		path := filepath.Join(gitDir, name)
		f, err := readConfigFrom(path, func(file string) ([]byte, error) { return safefile.Read(file, MaxConfigSize) })
		if err != nil {
			return err
		}
		if f.values[keys[0]] == nil && !f.values.last("core.bare").isTrue() {
			continue
		}
		want := maps.Clone(f.values)
		maps.DeleteFunc(want, func(k key, _ []value) bool { return slices.Contains(keys, k) })
		data, err := f.edit(want, nil)
		if err != nil {
			return err
		}
		if err := safefile.Write(path, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// TakeTables removes the reftable from the copy of a linked work tree's directory. Once the common directory's is in
// its place, put replaces the main work tree's own refs and logs in that with those that were removed.
func TakeTables(gitDir string) (put func() error, err error) {
	if !has(gitDir, tablesDir) {
		return func() error { return nil }, nil
	}
	own, err := ReadRefStore(tableFiles(gitDir))
	if err != nil {
		return nil, err
	}
	logs, err := own.Logs()
	return func() error { return replaceOwnRefs(gitDir, own, logs) }, cmp.Or(err, safefile.RemoveAll(filepath.Join(gitDir, tablesDir)))
}

func replaceOwnRefs(gitDir string, own *RefStore, logs map[string][]LogEntry) error {
	store, err := ReadRefStore(tableFiles(gitDir))
	if err != nil {
		return err
	}
	var updates []RefUpdate
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(store.names(), own.names())))) {
		if target := own.Targets[name]; !IsShared(name) {
			updates = append(updates, RefUpdate{name, target, own.Peeled[target], append([]LogEntry{}, logs[name]...)})
		}
	}
	files, err := store.Update(updates)
	for _, f := range files {
		err = cmp.Or(err, safefile.Write(filepath.Join(gitDir, f.Name), f.Data, 0o600))
	}
	return err
}

// tableFiles is a git directory, as a Snapshot from which only a reftable can be read.
type tableFiles string

func (dir tableFiles) Read(name string) ([]byte, error) {
	return safefile.ReadReal(filepath.Join(string(dir), name), int64(readBudget))
}

func (tableFiles) List(string, bool) ([]string, error) { return nil, fs.ErrInvalid }
