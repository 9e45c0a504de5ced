package git

import "io/fs"

// SameStaged reports whether two indexes stage the same content. `git status` rewrites an index only to refresh the times in it.
// A split index does not say what it stages, so it is the same as no other.
func SameStaged(a, b []byte) bool {
	for _, hash := range objectHashes {
		reader := indexReader{hash: hash, strict: true, read: func(string) ([]byte, error) { return nil, fs.ErrNotExist }}
		first, err1 := reader.merged(a)
		second, err2 := reader.merged(b)
		if err1 == nil && err2 == nil {
			same := true
			first.Diff(second, func(string, IndexEntry, IndexEntry) { same = false })
			return same
		}
	}
	return false
}
