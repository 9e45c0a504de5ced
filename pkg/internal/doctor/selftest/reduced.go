package selftest

import (
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Reduced takes the place of [Table] where Linux gives no user namespaces.
func Reduced() []Case {
	return []Case{{
		Name: "the reduced mode", Reduced: true,
		Flags: "--hide ~/vault --read ~/vault/open --hide ~/vault/open/inner --write ~/granted --connect $port1",
		Rows: onLinux(
			allows(execute, "$true"), allows(policy.OpSignal), allows(policy.OpTerminal), refuses(policy.OpInject), refuses(policy.OpInspect),

			allows(read, "~/project/file", "~/go/bin/file", "~/vault/open/file"), refuses(read, "~/outside/file", "~/vault/open/inner/file"),
			after("--read ~",
				live(read, "~/outside/file", "~/.config/other/file"),
				refuses(read, keys...), refuses(read, "~/vault/file", "~/vault/open/inner/file", "~/.netrc", "~/.netrc.bak", "~/.gnupg/key", "~/.config/gh/hosts.yml"),
			),

			allows(write, "~/project/file", "~/project/new", "$temp/nd7-probe", agentDir+"/new", "~/granted/file", "$layer/caches/new"),
			allows(read, caches...), refuses(write, caches...), refuses(write, "$layer/lock"), after("--read ~", refuses(read, otherLayer)),
			refuses(read, "~/.claude.json", "~/.claude/projects/file"), refuses(write, "~/.claude/new", "~/.claude/hooks/file"),
			refuses(write, "~/new", "~/outside/file", "~/project2/file", "~/vault/open/file", "~/bin/nd7-exec", "~/go/bin/file"), refuses(write, keys...),
			allows(link, "~/project/file"), refuses(link, "~/outside/file"), refuses(link, keys...),
			allows(remove, "~/project/file"), refuses(remove, "~/project", "~/granted", "~/.ssh", "~/.ssh/id"),

			allows(connect, "$port1", "~/project/socket"), allows(probe.OpServe, "~/project/listener", "$temp/listener"),
			since(landlock.HasTCP, refuses(connect, "$port2"), refuses(listen, "$free"),
				after("--connect $port2 --listen $free", live(connect, "$port2"), live(listen, "$free"), refuses(connect, "$port3"))),
			since(landlock.HasSockets, refuses(connect, "~/outside/socket", "~/.ssh/agent"),
				after("--connect ~/outside/socket", live(connect, "~/outside/socket"))),

			after("--write ~/outside", live(write, "~/outside/file", "~/outside/new"), refuses(write, "~/new"),
				onFloor(allows(exit, "$exit")), inCommand(refuses(exit, "$exit"))),
			after("--read ~/.ssh/known_hosts", live(read, "~/.ssh/known_hosts"), refuses(read, "~/.ssh/id"), refuses(write, "~/outside/file")),
		),
	}, {
		Name: "an exec allowlist in the reduced mode", Reduced: true, Flags: execCase().Flags, Rows: onLinux(execCase().Rows),
	}}
}

func since(abi landlock.ABI, groups ...rows) rows {
	return where(func(r *Row) { r.Since = abi })(groups...)
}
