package git

import (
	"io/fs"
	"maps"
	"slices"
)

// To find out whether file modes work, git init flips the owner's execute bit in the mode of .git/config,
// and looks again. In a session that is a symlink to a copy. The mode that git reads is 0777 and does not
// change, so git sets core.filemode to false, and the chmod lands on the copy.

// ProbedMode is the mode in which git init leaves a session's copy.
const ProbedMode fs.FileMode = 0o677

// FileModeOn is the config that says that file modes work.
const FileModeOn = "[core]\n\tfilemode = true\n"

const fileMode = "core.filemode"

// RestoreFileMode returns private with the core.filemode of earlier. It returns private itself if either cannot be edited.
func RestoreFileMode(earlier, private []byte) []byte {
	before, err := parseConfig(earlier)
	if err != nil {
		return private
	}
	now, err := parseConfig(private)
	if err != nil || now.values.last(fileMode).isTrue() {
		return private
	}
	k := keyOf(fileMode)
	want := maps.Clone(now.values)
	want.set(k, before.values[k])
	restored, err := now.edit(want, []key{k})
	if err != nil {
		return private
	}
	return restored
}

// UsesFileModes reports whether a session's copy of the config in a git directory turns file modes on, and no file that git reads after it turns them off.
func UsesFileModes(home, dir string, private []byte) bool {
	f, err := parseConfig(private)
	users := load(home, []string{dir + "/config", dir + "/config.worktree"}, func(string, string) bool { return true })
	return err == nil && f.values.last(fileMode).isTrue() && !slices.ContainsFunc(users.values[keyOf(fileMode)], func(v value) bool { return !v.isTrue() })
}

// IncludeIn returns the config that includes a file in all work trees of a git directory, and nowhere else.
func IncludeIn(dir, file string) (config string) {
	for _, below := range []string{"", "/worktrees/*"} {
		config += formatHeader(section{"includeIf", "gitdir:" + quoteGlob(dir) + below, true}) + formatValue("path", value{text: file})
	}
	return config
}
