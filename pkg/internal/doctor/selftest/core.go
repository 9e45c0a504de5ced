package selftest

import (
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var keys = []string{"~/.ssh/id", "~/.aws/credentials", "~/.nd7/state"}

func coreCase() Case {
	return Case{
		Name: "the core rules",
		// The vault is hidden, with one directory opened, inside which something is hidden again.
		Flags: "--without all --hide ~/vault --read ~/vault/open --write ~/vault/open --hide ~/vault/open/inner --write ~/granted --connect $port1",
		Rows: all(
			allows(execute, "$true"), allows(policy.OpSignal), allows(policy.OpSysctl), refuses(loosen),

			allows(read, "~/project/file", "~/outside/file", "~/vault/open/file"),
			refuses(read, keys...), refuses(read, "~/vault/file", "~/vault/open/inner/file"),

			allows(write, "~/project/file", "~/project/new", "$temp/nd7-probe", "~/.claude/new", "~/.claude.json", "~/granted/file", "~/vault/open/file"),
			refuses(write, "~/new", "~/outside/file", "~/outside/.claude/file", "~/project2/file", "~/vault/file", "~/vault/open/inner/file"),
			refuses(write, keys...),
			allows(link, "~/project/file"), refuses(link, "~/outside/file"), refuses(link, keys...),
			allows(remove, "~/project/file"), refuses(remove, "~/project", "~/granted"),
			onMac(
				allows(write, "~/.claude.json.lock"),
				refuses(probe.OpCloneTree, "~/vault/open"),
				modelOnly(
					allows(write, "/private/tmp/claude-501/x"), refuses(write, "/private/tmp/other"),
					allows(lookup, "com.apple.SecurityServer", "com.apple.SystemConfiguration.configd"),
					refuses(lookup, "com.apple.pasteboard.1"),
					allows(policy.OpInject), allows(policy.OpInspect), allows(exists, "~/.ssh/id"),
					allows(policy.OpFcntlWrite), allows(policy.OpXPC), refuses(policy.OpHereDocument),
				),
			),

			allows(connect, "$port1"), refuses(connect, "$port2", "~/outside/socket"),
			modelOnly(allows(connect, "example.com:443"), refuses(connect, "example.com:80", "example.com:22")),

			after("--write ~/outside",
				live(write, "~/outside/file", "~/outside/new"), refuses(write, "~/new"),
				inCommand(allows(remove, "~/outside/file"), refuses(remove, "~/outside")),
				onFloor(allows(exit, "$exit")), inCommand(refuses(exit, "$exit")),
				onMac(onFloor(refuses(preload, "$exit"))),
			),
			after("--write ~",
				live(write, "~/new", "~/bin/other"), live(remove, "~/project2"),
				refuses(read, keys...), refuses(write, keys...), refuses(link, keys...),
				refuses(write, "~/.ssh/authorized_keys", "~/.nd7/new", "~/bin/nd7-exec", "~/vault/file"),
				refuses(remove, "~/.ssh", "~/.aws", "~/bin/nd7-exec", "~/bin", "~/vault", "~/vault/open", "~/vault/open/inner", "~/project"),
			),
			after("--read ~/.ssh/known_hosts",
				readable("~/.ssh/known_hosts"), refuses(read, "~/.ssh/id"), refuses(write, "~/.ssh/known_hosts"),
			),
			after("--read ~/.aws --write ~/.aws", readable("~/.aws/credentials"), live(write, "~/.aws/credentials"), refuses(read, "~/.ssh/id")),
			after("--read ~", allows(read, "~/outside/file"), refuses(read, keys...)),
			after("--connect $port2", inCommand(allows(connect, "$port2")), refuses(connect, "$port3")),
			// These rows run after the grants are revoked.
			after("--read ~/outside", allows(read, "~/outside/file"), refuses(write, "~/outside/file"), refuses(connect, "$port2")),
		),
	}
}

func patternCase() Case {
	return Case{
		Name:  "hiding by name",
		Flags: "--without all --hide *.pem --hide ~/project/token --preset dotenv",
		Rows: all(
			allows(read, "~/project/file"), refuses(read, "~/project/certs/key.pem", "~/project/token"),
			allows(write, "~/project/certs/new", "~/project/.git/new.pem", "~/project/.env.example"),
			// Only macOS can refuse a name that does not exist yet.
			onMac(refuses(write, "~/project/certs/new.pem", "~/project/token.bak", "~/project/certs/.env.new")),
			after("--read ~/project/certs/key.pem", readable("~/project/certs/key.pem"), refuses(write, "~/project/certs/key.pem")),
		),
	}
}

func execCase() Case {
	return Case{
		Name:  "an exec allowlist",
		Flags: "--without all --exec ~/bin",
		Rows: all(
			allows(execute, "$self"), refuses(execute, "$true", "~/project/script"),
			after("--exec $true", live(execute, "$true"), refuses(execute, "~/project/script")),
		),
	}
}

// agentDir is a directory besides the project that every session can write: that of the project's transcripts.
const agentDir = "~/.claude/projects/$entry"
