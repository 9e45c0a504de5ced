package selftest

// homeRows are for the preset home. The rows for credentials open the home directory first, or it would hide them by itself.
func homeRows() rows {
	return all(
		allows(read, "~/project/file", "~/go/bin/file", "~/.pyenv/shims/file"), refuses(write, "~/.pyenv/shims/file"),
		refuses(read, "~/outside/file", "~/project2/file", "~/.config/other/file", "~/.codex/config.toml"),
		allows(exists, "~/go/bin/file"), refuses(exists, "~/outside/file", "~/.config/other/file"),
		refuses(link, "~/outside/file"), refuses(connect, "~/outside/socket"),
		after("--read ~/outside",
			readable("~/outside/file"), refuses(read, "~/project2/file"), refuses(write, "~/outside/file"), refuses(connect, "~/outside/socket"),
		),
		after("--write ~/project2", readable("~/project2/file"), live(write, "~/project2/file"), refuses(read, "~/outside/file")),
		after("--read ~", readable("~/outside/file"), refuses(read, "~/.netrc.bak", "~/.aws.old/credentials")),
	)
}
