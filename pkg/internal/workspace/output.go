package workspace

import (
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// This file reads what git prints.

// The modes that git gives what is no regular file.
const symlink, gitlink = 0o120000, 0o160000

// stage is zero for the mode that stands for a missing file.
func stage(octalMode, id string) git.IndexStage {
	mode, _ := strconv.ParseUint(octalMode, 8, 32) // Anything else counts as missing.
	if mode == 0 || !git.IsObjectID(id) {
		return git.IndexStage{}
	}
	return git.IndexStage{Mode: uint32(mode), ID: id}
}

// parseDiff reads the raw format of diff-tree.
func parseDiff(out string) map[string]difference {
	differences := map[string]difference{}
	for parts := strings.Split(out, "\x00"); len(parts) >= 2; parts = parts[2:] {
		if f := strings.Fields(strings.TrimPrefix(parts[0], ":")); len(f) == 5 {
			differences[parts[1]] = difference{stage(f[0], f[2]), stage(f[1], f[3])}
		}
	}
	return differences
}

// parseMerge reads what merge-tree prints without its messages: a tree, and the stages of each conflict.
func parseMerge(out string) (tree string, conflicts map[string]git.IndexEntry) {
	parts := strings.Split(out, "\x00")
	conflicts = map[string]git.IndexEntry{}
	for _, part := range parts[1:] {
		about, name, _ := strings.Cut(part, "\t")
		if f := strings.Fields(about); len(f) == 3 && slices.Contains([]string{"1", "2", "3"}, f[2]) {
			entry := conflicts[name]
			entry[f[2][0]-'0'] = stage(f[0], f[1])
			conflicts[name] = entry
		}
	}
	return parts[0], conflicts
}

// parseBatch reads the blobs that cat-file prints with --batch. No content is nil.
func parseBatch(out string) map[string][]byte {
	blobs := map[string][]byte{}
	for out != "" {
		var header string
		header, out, _ = strings.Cut(out, "\n")
		id, text, _ := strings.Cut(header, " blob ")
		size, err := strconv.Atoi(text)
		if err != nil || size < 0 || size >= len(out) {
			break
		}
		blobs[id], out = append([]byte{}, out[:size]...), out[size+1:]
	}
	return blobs
}
