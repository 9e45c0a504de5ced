package tools

import "testing"

func TestAnUntrustedFileCannotLoseIgnoreScripts(t *testing.T) {
	t.Parallel()
	const get = "npm config get ignore-scripts"
	const exposed = "), and the session can read what those would hide"
	for name, c := range map[string]struct{ npmrc, setUp, settings, named string }{
		"the user's":         {"~/.npmrc", "true", "hide: ~/.npmrc", "hide: ~/.npmrc" + exposed},
		"the project's":      {".npmrc", "true", "hide: .npmrc", "hide: ~/project/.npmrc" + exposed},
		"by a symlink":       {".npmrc", "ln -s .npmrc .env", "hide: .env", "hide: ~/project/.env" + exposed},
		"by the preset":      {"~/.npmrc", "ln -s ~/.npmrc a.env", "preset: dotenv", "(preset: dotenv); it hides the .env files that exist now, but for ~/.npmrc"},
		"by a backup's name": {".npmrc", "ln -s .npmrc .env.bak", "hide: .env", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.Need("npm")
			w.Setenv("npm_config_update_notifier=false")
			w.Write("package.json", "{}")
			w.Write(c.npmrc, "ignore-scripts=true\n")
			w.Write(".nd7.yaml", c.settings)
			w.Sh(c.setUp + " && " + get).OK().Prints("true\n")
			untrusted := w.Run(get).OK().Prints("true\n")
			if c.named == "" {
				return
			}
			untrusted.Says(c.named)
			w.ND7("trust", "--yes").OK()
			w.Run(get).Lacks("true")
		})
	}
}
