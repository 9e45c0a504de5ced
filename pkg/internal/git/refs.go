package git

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// maxRefsSize bounds packed-refs, and each table of a reftable.
const maxRefsSize = 64 << 20

const (
	headsPrefix   = "refs/heads/"
	remotesPrefix = "refs/remotes/"
)

// Refs tells which refs a repository has, in either format. A file that cannot be read holds none.
type Refs struct {
	// looseDir has a file for each ref that is not listed. It is "" for a reftable.
	looseDir string
	listed   map[string]string
	// Branch is the one that the work tree has checked out, or "".
	Branch string
	// Commit is the one that it has checked out, or "".
	Commit string
	// Stash is the latest stash, or "". Unfinished is true in the middle of a merge, a rebase or the like.
	Stash      string
	Unfinished bool
}

// Refs reads the lists of refs.
func (r Repository) Refs() Refs {
	var refs Refs
	var head string
	if r.format().last("extensions.refstorage").text == "reftable" {
		refs.listed = liveReftable(r.CommonDir)
		head = refs.listed["HEAD"]
		if r.GitDir != r.CommonDir {
			head = liveReftable(r.GitDir)["HEAD"]
		}
	} else {
		refs.looseDir = r.CommonDir
		refs.listed, _ = parsePackedRefs(readReal(r.CommonDir+"/"+packedRefs, maxRefsSize)) // Git can still find the refs on other lines.
		head = parseLooseRef(readSmall(r.GitDir + "/HEAD"))
	}
	head = strings.TrimPrefix(head, symbolicPrefix)
	if id := cmp.Or(refs.target(head), head); IsObjectID(id) {
		refs.Commit = id
	}
	if id := refs.target("refs/stash"); IsObjectID(id) {
		refs.Stash = id
	}
	refs.Unfinished = Unfinished(refs.listed, func(name string) bool { return safefile.Exists(filepath.Join(r.GitDir, name)) })
	if name, ok := strings.CutPrefix(head, headsPrefix); ok {
		refs.Branch = name
	}
	return refs
}

// Unfinished reports whether a git directory, with some refs and files, is in the middle of a merge, a rebase or the like.
func Unfinished(refs map[string]string, hasFile func(name string) bool) bool {
	return slices.ContainsFunc([]string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG", "rebase-merge", "rebase-apply"}, func(name string) bool {
		return refs[name] != "" || hasFile(name)
	})
}

// HasBranch reports whether a local branch exists.
func (r Refs) HasBranch(name string) bool { return r.has(headsPrefix + name) }

// branches returns the names of the local branches, some perhaps twice.
func (r Refs) branches() (names []string) {
	add := func(ref string) {
		if name, ok := strings.CutPrefix(ref, headsPrefix); ok {
			names = append(names, name)
		}
	}
	for ref := range r.listed {
		add(ref)
	}
	if r.looseDir != "" {
		_ = filepath.WalkDir(r.looseDir+"/"+headsPrefix, func(path string, e fs.DirEntry, err error) error {
			if err == nil && !e.IsDir() {
				add(strings.TrimPrefix(path, r.looseDir+"/"))
			}
			return nil // A directory that cannot be read has no branch that git could find.
		})
	}
	return names
}

func (r Refs) has(name string) bool { return r.target(name) != "" }

// target takes a ref's full name, which may be any text. It returns "" if there is no such ref.
func (r Refs) target(name string) string {
	if !refName().MatchString(name) || strings.Contains(name, "*") || filepath.Clean(name) != name {
		return ""
	}
	if r.looseDir == "" {
		return r.listed[name]
	}
	return cmp.Or(parseLooseRef(readReal(r.looseDir+"/"+name, maxFileSize)), r.listed[name])
}

// IsObjectID reports whether a text is the full name of an object, by either hash.
func IsObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// liveReftable returns the refs in a git directory's tables, or none if one of those is damaged.
func liveReftable(gitDir string) map[string]string {
	read := func(name string) ([]byte, error) { return readReal(gitDir+"/"+name, maxRefsSize), nil }
	stack, err := readReftable(readReal(gitDir+"/"+tablesList, maxFileSize), read)
	if err != nil {
		return nil
	}
	return stack.targets
}

// readReal returns nothing for a file that cannot be read, or whose path has a symlink.
func readReal(path string, limit int64) []byte {
	data, _ := safefile.ReadReal(path, limit)
	return data
}
