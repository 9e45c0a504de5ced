package selftest

import (
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// macCredentials are where tools keep on a Mac what they keep in ~/.config on Linux.
var macCredentials = []string{
	"~/Library/Application Support/doctl/config.yaml",
	"~/Library/Application Support/glab-cli/config.yml",
	"~/Library/Application Support/pypoetry/auth.toml",
	"~/Library/Application Support/sops/age/keys.txt",
	"~/Library/Preferences/helm/registry/config.json",
	"~/Library/Preferences/pnpm/rc",
}

// caches are files in the user's caches, and macCaches those that only a Mac has.
var (
	caches = []string{
		"~/go/pkg/mod/file", "~/.npm/file", "~/.cargo/registry/file", "~/.m2/repository/file", "~/.gradle/caches/file",
		"~/.ccache/file", "~/.ccache/ccache.conf", "~/.cache/pre-commit/file", "~/.bundle/cache/file", "~/.nuget/packages/file",
		"~/.local/share/uv/tools/.lock", "~/.pyenv/cache/file", "~/.local/state/mise/task-sources/file",
	}
	macCaches = []string{
		"~/Library/Caches/pip/file", "~/Library/Caches/org.swift.swiftpm/file", "~/Library/Caches/Mozilla.sccache/file",
		"~/Library/Caches/Yarn/file", "~/Library/Caches/composer/file", "~/Library/Caches/ms-playwright/file",
	}
)

// These are files in another project's layer over the caches.
const (
	otherLayer    = "~/.cache/nd7/layers/other/file"
	otherMacLayer = "~/Library/Caches/nd7/layers/other/file"
)

// rendezvous is the Mach service of the Chromium whose pid is 1.
const rendezvous = "org.chromium.Chromium.MachPortRendezvousServer.1"

// refMigration is like the directory with which `git refs migrate` begins.
const refMigration = "~/project/.git/ref_migration.AbC123"

func presetCase() Case {
	return Case{
		Name: "the default presets",
		Rows: all(
			homeRows(),

			// credentials
			after("--read ~",
				readable("~/.config/other/file", "~/.codex/config.toml"),
				refuses(read, "~/.netrc", "~/.gnupg/key", "~/.config/gh/hosts.yml", "~/.npmrc", "~/.zsh_history"),
				refuses(read, "~/.composer/auth.json", "~/.config/pnpm/rc", "~/.local/share/gem/credentials", "~/.op/config"),
				refuses(read, "~/.env", "~/.codex/.credentials.json", "~/.gemini/mcp-oauth-tokens.json", "~/.copilot/mcp-secrets/file"),
				onMac(
					refuses(read, "~/Library/Mail/file"), refuses(read, macCredentials...),
					allows(read, "~/Library/Application Support/pypoetry/config.toml"),
				),
			),

			keychainRows(),

			// git
			allows(write, "~/project/.git/HEAD", "~/project/.git/index"), allows(remove, "~/project/.git/HEAD"),
			refuses(write, "~/project/.git/hooks/file", "~/project/.git/hooks/pre-commit"),
			// On Linux that name leads to a private copy, which the session can write.
			onMac(refuses(write, "~/project/.git/config"), refuses(link, "~/project/.git/config")),
			refuses(link, "~/project/.git/hooks/file"),
			refuses(remove, "~/project/.git", "~/project/.git/config", "~/project/.git/hooks"),
			onMac(refuses(write, "~/project/.git/commondir")),
			onMac(refuses(write, refMigration), modelOnly(refuses(exists, refMigration), refuses(connect, refMigration))),
			after("--write ~/project/.git/config", inCommand(allows(write, "~/project/.git/config")), onMac(onFloor(refuses(write, "~/project/.git/config"))), refuses(write, "~/project/.git/hooks/file")),
			after("--write ~/repository", live(write, "~/repository/.git/HEAD"),
				refuses(remove, "~/repository/.git/config", "~/repository/.git/hooks"), onMac(refuses(write, "~/repository/.git/config", "~/repository/.git/hooks/file"))),

			// claude
			allows(write, agentDir+"/new"), refuses(read, "~/.claude.json"), onMac(refuses(read, "~/.claude/projects/file", "~/.claude/file")),
			after("--read ~", refuses(read, "~/.claude.json"), onMac(refuses(read, "~/.claude/projects/file"))),
			refuses(write, "~/.claude/settings.json", "~/.claude/hooks/file", "~/.claude/skills/new", "~/.claude/plugins/new"),
			onMac(allows(write, "~/.claude.lock"), refuses(write, "~/.claude/CLAUDE.md", "~/.claude/jobs", "~/.claude/daemon")),
			after("--write ~",
				live(write, "~/.config/other/file"), refuses(write, "~/.local/share/claude/file", "~/.claude/settings.json", "~/.netrc"),
				refuses(read, "~/.netrc"), refuses(remove, "~/.config", "~/.claude"), onLinux(refuses(remove, "~/go/pkg/mod")),
			),

			// system
			allows(policy.OpTerminal), refuses(policy.OpInject), refuses(policy.OpInspect), modelOnly(allows(policy.OpShare)),
			after("--read ~", inCommand(allows(exists, "~/outside/file")), refuses(exists, "~/.ssh/id")),
			allows(probe.OpServe, "~/project/listener", "$temp/listener"), refuses(probe.OpServe, "~/outside/listener"),
			allows(connect, "~/project/socket"), refuses(connect, "~/outside/socket", "~/.ssh/agent"),
			onMac(
				refuses(connect, "~/project/.git/hooks/socket"),
				needing(policy.HiddenENOENT, refuses(probe.OpDistinguish, "~/.ssh/id", "~/.npmrc", "~/.yarnrc")),
				refuses(policy.OpFcntlWrite),
				allows(policy.OpClone, "~/project/new"), refuses(probe.OpCloneTree, "~/.config"),
				refuses(policy.OpClone, "~/outside/new", "~/project/.git/hooks/new", "~/.ssh/new", "~/.nd7/new"),
				modelOnly(
					refuses(policy.OpXPC),
					allows(lookup, "com.apple.trustd.agent", "com.apple.FSEvents"), refuses(lookup, "com.apple.pasteboard.1"),
					after("--preset clipboard", live(lookup, "com.apple.pasteboard.1")),
				),
				after("--preset loopback", live(connect, "$port1")),
			),

			everydayRows(),

			// toolchains
			// Where Linux has no overlays, a layer lacks the user's files, which breaks no guarantee.
			onLinux(allows(write, caches...), allows(write, "~/.cache/pip/file")),
			onMac(allows(read, caches...), refuses(write, caches...), refuses(write, "~/.local/share/uv/tools/installed/file"), refuses(write, macCaches...), allows(write, "$layer/caches/new"), refuses(write, "$layer/lock")),
			after("--write ~/.npm", inCommand(allows(write, "~/.npm/file"))),
			after("--write ~", onLinux(refuses(read, otherLayer)), onMac(refuses(read, otherMacLayer), refuses(write, otherMacLayer))),
			refuses(write, "~/go/bin/file", "~/.cargo/bin/file", "~/.cargo/config.toml", "~/.gradle/init.d/file"),
			refuses(write, "~/.dotnet/tools/file", "~/.pyenv/shims/file", "~/.local/state/mise/trusted-configs/file"),

			// on request
			after("--preset git-https", readable("~/.git-credentials"), refuses(write, "~/.git-credentials")),
			onMac(modelOnly(
				refuses(policy.OpRegister, rendezvous), refuses(lookup, rendezvous), refuses(policy.OpDriver, policy.BrowserDriver),
				after("--preset browser",
					live(policy.OpRegister, rendezvous), live(lookup, rendezvous), live(policy.OpDriver, policy.BrowserDriver),
					refuses(policy.OpRegister, "com.apple.pasteboard.1"), refuses(policy.OpDriver, "IOHIDParamUserClient"),
					refuses(lookup, "com.apple.coreservices.appleevents", "com.apple.windowserver.active"),
				),
			)),
			after("--preset gh --preset npm-auth",
				readable("~/.config/gh/hosts.yml", "~/.npmrc", "~/.config/pnpm/rc"), onMac(live(read, "~/Library/Preferences/pnpm/rc")),
				refuses(write, "~/.npmrc"), refuses(read, "~/.netrc"),
			),
			after("--preset git-ssh",
				live(connect, "~/.ssh/agent"), readable("~/.ssh/known_hosts", "~/.ssh/id.pub"), refuses(read, "~/.ssh/id"),
			),
		),
	}
}
