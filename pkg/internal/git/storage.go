package git

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// KeepStorage returns an earlier config with those keys of the present one that describe the refs and objects: how they
// are stored, which are missing on purpose, and the remotes and branches that are new. If either is malformed, it returns the earlier.
func KeepStorage(earlier, present []byte) []byte {
	old, err1 := parseConfig(earlier)
	now, err2 := parseConfig(present)
	if err1 != nil || err2 != nil {
		return earlier
	}
	had := old.values.sections()
	keys := slices.DeleteFunc(differing(old, now), func(k key) bool {
		isNew := (k.kind == remote || k.kind == "branch") && k.named && had[k.section] == nil
		isPartial := k.kind == remote && (k.variable == "promisor" || k.variable == "partialclonefilter") && now.values[k] != nil
		return !isNew && !isPartial && k.kind != "extensions" && k != keyOf("core.repositoryformatversion")
	})
	want := maps.Clone(old.values)
	for _, k := range keys {
		want.set(k, now.values[k])
	}
	if data, err := old.edit(want, keys); err == nil && len(keys) > 0 {
		return data
	}
	return earlier
}

// WorkTreeIn returns the work tree that the config of a submodule's git directory names, or "". It resolves no symlink.
func WorkTreeIn(gitDir string, config []byte) string {
	f, err := parseConfig(config)
	if err != nil {
		return ""
	}
	return absolute(gitDir, f.values.last("core.worktree").text)
}

// HoldsObjects reports whether a file of a git directory has objects, or is needed to find them. Git can make the others in its object database again.
func HoldsObjects(name string) bool {
	dir, file := path.Split(name)
	switch dir {
	case "objects/pack/":
		return !strings.HasPrefix(file, "tmp_") && !strings.HasPrefix(file, ".") && slices.Contains([]string{".pack", ".idx", ".promisor", ".mtimes"}, path.Ext(file))
	case "objects/info/":
		return file == "alternates"
	}
	isLoose := len(dir) == len("objects/00/") && IsObjectID(path.Base(dir)+file)
	return isLoose || strings.HasPrefix(dir, "lfs/objects/") || strings.HasPrefix(dir, "annex/objects/") || strings.HasPrefix(name, "sharedindex.")
}

// RunsLater reports whether a file in a git directory can make git run something.
func RunsLater(file, gitDir string) bool {
	name := strings.TrimPrefix(file, gitDir+"/")
	return name == "config" || name == worktreeConfig || (strings.HasPrefix(name, "hooks/") && !strings.HasSuffix(name, ".sample")) || (name == CommonDirFile && !IsLinked(gitDir))
}
