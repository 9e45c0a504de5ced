package git

import (
	"slices"
	"strings"
)

// References are the files and programs that a config names. Each list is sorted.
type References struct {
	// Includes are the further config files, whatever their conditions.
	Includes []string
	// Files are the other files and directories that git reads, and HookDirs the directories of its hooks.
	Files, HookDirs []string
	// Commands are the shell lines that git runs by itself, and Aliases those that it runs when it is asked to.
	Commands, Aliases []string
}

// These keys are written without the name of a subsection.
var (
	fileKeys = strings.Fields("core.excludesfile core.attributesfile commit.template init.templatedir mailmap.file " +
		"blame.ignorerevsfile diff.orderfile gpg.allowedsignersfile http.sslcainfo http.sslcapath")
	commandKeys = strings.Fields("filter.clean filter.smudge filter.process diff.textconv diff.command diff.external " +
		"merge.driver hook.command gpg.program core.fsmonitor")
)

// References returns what the config files that git reads in a repository name. It reads only those that read accepts.
func (u User) References(r Repository, read func(file string) bool) References {
	c := Config{home: u.Home, values: settings{}, accepts: read}
	for _, file := range u.configFiles(r) {
		c.read(file, func(string, string) bool { return true }, 0)
	}
	refs := References{Includes: c.includes}
	for k, values := range c.values {
		for _, text := range texts(values) {
			switch name := k.kind + "." + k.variable; {
			case slices.Contains(commandKeys, name):
				refs.Commands = append(refs.Commands, text)
			case k.kind == "alias" && strings.HasPrefix(text, "!"):
				refs.Aliases = append(refs.Aliases, text[1:])
			case !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "~/"): // It is a file of the project's.
			case slices.Contains(fileKeys, name):
				refs.Files = append(refs.Files, c.expand(text, "/"))
			case name == "core.hookspath":
				refs.HookDirs = append(refs.HookDirs, c.expand(text, "/"))
			}
		}
	}
	for _, list := range [][]string{refs.Includes, refs.Files, refs.HookDirs, refs.Commands, refs.Aliases} {
		slices.Sort(list)
	}
	return refs
}
