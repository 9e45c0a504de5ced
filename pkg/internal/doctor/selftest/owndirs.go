package selftest

import (
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ownDirsCase is what a Mac has in place of Linux's mounts. The session's other directories lie beside its temporary one.
func ownDirsCase() Case {
	const (
		neighbour = "/private/tmp/nd7-own-00000000"
		folders   = "/private/var/folders/xx"
	)
	return Case{
		Name:  "a session's own directories",
		Flags: "--hide ~/project/*.sock",
		Rows: onMac(
			allows(write, "$temp/new"), allows(probe.OpTempFiles, "$temp/new"), allows(probe.OpServe, "$temp/socket"),
			refuses(write, "/private/tmp/claude-nd7-probe", "/private/tmp/zsh-nd7-probe", "/private/var/tmp/sh-thd-nd7-probe", "$temp/../shared/new", "$temp/../new"),
			refuses(remove, "$temp"),
			modelOnly(
				allows(read, "/private/tmp/other", folders+"/T/xcrun_db"),
				refuses(write, folders+"/T/xcrun_db", folders+"/C/other", neighbour+"/tmp/file"),
				refuses(read, neighbour+"/agent/.claude.json", folders+"/T/nd7-own-00000000/file"), refuses(exists, neighbour),
				refuses(connect, folders+"/T/socket", neighbour+"/tmp/socket", "~/project/later.sock"),
			),
			refuses(policy.OpHereDocument), after("--preset here-documents", live(policy.OpHereDocument)),
			after("--write ~/outside", live(write, "~/outside/file"), refuses(connect, "~/outside/socket"), refuses(probe.OpServe, "~/outside/new")),

			allows(write, "$temp/../agent/new", "$temp/../agent/settings.json", agentDir+"/new", "~/.claude/.oauth_refresh.lock", "~/.claude/CLAUDE.md.tmp.1"),
			refuses(write, "~/.claude/new", "~/.claude/shell-snapshots/file", "~/.claude/file"),
			modelOnly(allows(exists, "~/.claude/projects"), refuses(exists, "~/.claude/projects/file")),
			refuses(remove, "$temp/../agent", "$temp/../agent/hooks"),
			after("--write ~", refuses(write, "~/.claude/shell-snapshots/file", "~/.claude/file")),
		),
	}
}
