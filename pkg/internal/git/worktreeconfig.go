package git

import "slices"

// HarmlessConfig reports whether a config.worktree is missing, or holds only what git sparse-checkout writes.
func HarmlessConfig(file string) bool {
	f, err := readConfig(file)
	sparse := []string{"core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "core.bare"}
	return err == nil && !slices.ContainsFunc(f.keys, func(k key) bool { return !slices.Contains(sparse, k.String()) })
}
