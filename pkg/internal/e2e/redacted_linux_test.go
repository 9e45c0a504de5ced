package e2e

import (
	"testing"
)

func TestYarnAndDockerKeepTheirSettings(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.yarnrc.yml", "npmRegistryServer: https://npm.test\nnpmAuthToken: "+secret+"\n")
	w.Write("~/.docker/config.json", `{"psFormat": "table", "auths": {"r.test": {"auth": "`+secret+`"}}}`)
	w.Run("cat ~/.yarnrc.yml ~/.docker/config.json").OK().Prints("npmRegistryServer: https://npm.test\n" + `{"psFormat":"table"}`)
	w.Run("echo x >> ~/.yarnrc.yml").Refused()
	w.Run("true", "--reduced").OK().Says("~/.yarnrc.yml is hidden, so its settings, such as a registry, are not used")
}
