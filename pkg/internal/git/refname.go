package git

import (
	"slices"
	"strings"
)

// IsRefFile reports whether a name in a git directory is part of the storage of refs or their logs, in either format.
func IsRefFile(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top == "refs" || top == logsDir || top == tablesDir || name == packedRefs || isRootRef(name)
}

// isRootRef is true of the refs outside refs/. FETCH_HEAD and MERGE_HEAD hold more than an ID, and are files in either format.
func isRootRef(name string) bool {
	switch name {
	case "HEAD", "AUTO_MERGE", "BISECT_EXPECTED_REV", "NOTES_MERGE_PARTIAL", "NOTES_MERGE_REF", "MERGE_AUTOSTASH":
		return true
	case "FETCH_HEAD", "MERGE_HEAD":
		return false
	}
	return strings.HasSuffix(name, "_HEAD") && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-") == ""
}

// ValidRefName has the rules of git-check-ref-format(1).
func ValidRefName(name string) bool {
	if !strings.HasPrefix(name, "refs/") {
		return isRootRef(name)
	}
	for _, forbidden := range []string{"//", "/.", "..", ".lock/", "@{"} {
		if strings.Contains(name+"/", forbidden) {
			return false
		}
	}
	isControl := func(c rune) bool { return c < ' ' || c == 0x7f }
	return !strings.HasSuffix(name, ".") && !strings.ContainsAny(name, ` ~^:?*[\`) && !strings.ContainsFunc(name, isControl)
}

func validTarget(name, target string) bool {
	if other, ok := strings.CutPrefix(target, symbolicPrefix); ok {
		return ValidRefName(other) && (name != "HEAD" || !isRootRef(other))
	}
	return IsObjectID(target) && !isNull(target)
}

func isNull(id string) bool { return strings.Trim(id, "0") == "" }

// inTheWay returns one of some sorted names that is a directory of name or lies below it, or "".
func inTheWay(sorted []string, name string) string {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if _, found := slices.BinarySearch(sorted, name[:i]); found {
			return name[:i]
		}
	}
	if i, _ := slices.BinarySearch(sorted, name+"/"); i < len(sorted) && strings.HasPrefix(sorted[i], name+"/") {
		return sorted[i]
	}
	return ""
}
