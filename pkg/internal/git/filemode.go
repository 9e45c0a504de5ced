package git

import (
	"io/fs"
	"maps"
	"slices"
)

// ProbedMode is the mode in which git init leaves a session's copy. To find out whether
// file modes work, git flips the owner's execute bit in the mode of .git/config, and
// looks again. Inside, that is a symlink: the mode that git reads is 0777 and does not
// change, so git sets core.filemode to false, and the chmod lands on the copy.
const ProbedMode fs.FileMode = 0o677

// RestoreFileMode returns private with the core.filemode of earlier. It returns private itself if either cannot be edited.
func RestoreFileMode(earlier, private []byte) []byte {
	before, err := parseConfig(earlier)
	if err != nil {
		return private
	}
	now, err := parseConfig(private)
	if err != nil {
		return private
	}
	k := key{section{kind: "core"}, "filemode"}
	if !slices.Equal(now.values[k], []value{{text: "false"}}) { // The session has set it since.
		return private
	}
	want := maps.Clone(now.values)
	want.set(k, before.values[k])
	restored, err := now.edit(want, []key{k})
	if err != nil {
		return private
	}
	return restored
}
