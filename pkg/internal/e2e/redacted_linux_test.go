package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestNpmKeepsItsRegistryWithoutTheToken(t *testing.T) {
	eachMode(t, func(w *harness.Workspace) {
		w.Need("npm")
		const get = "npm config get registry"
		const show = `cat "${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}"`
		w.Write("~/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken="+secret+"\n")
		w.Sh(get).OK().Prints("https://npm.test/\n")
		s := w.Start()
		s.Command(get).OK().Prints("https://npm.test/\n")
		s.Command(show + " ~/.npmrc").Says("npm.test").Lacks(secret)
		w.Sh("npm config set registry https://other.test/").OK()
		w.Eventually("the user's change arrives", func() bool { return s.Command(get).Out == "https://other.test/\n" })
		s.Allow("--read", "~/.npmrc").OK()
		w.Eventually("a command gets the token", func() bool { return strings.Contains(s.Command(show).Out, secret) })
		s.Floor(show).Lacks(secret)
		w.Run("cat ~/.npmrc; "+get, "--hide", "~/.npmrc").Lacks("other.test")
	})
}

func TestYarnAndDockerKeepTheirSettings(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.yarnrc.yml", "npmRegistryServer: https://npm.test\nnpmAuthToken: "+secret+"\n")
	w.Write("~/.docker/config.json", `{"psFormat": "table", "auths": {"r.test": {"auth": "`+secret+`"}}}`)
	w.Run("cat ~/.yarnrc.yml ~/.docker/config.json").OK().Prints("npmRegistryServer: https://npm.test\n" + `{"psFormat":"table"}`)
	w.Run("echo x >> ~/.yarnrc.yml").Refused()
	w.Run("true", "--reduced").OK().Says("~/.yarnrc.yml is hidden, so the registry that it names is not used")
}
