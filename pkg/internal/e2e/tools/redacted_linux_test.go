package tools

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestNpmKeepsItsRegistryWithoutTheToken(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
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

func TestYarnReadsItsCopy(t *testing.T) {
	w := newWorkspace(t)
	get := "node " + w.NPMPackage("yarn") + "/@yarnpkg/cli-dist/bin/yarn.js config get --no-redacted "
	w.Setenv("YARN_ENABLE_NETWORK=0", "YARN_ENABLE_TELEMETRY=0")
	w.Write("~/.yarnrc.yml", "httpRetry: 7\nnpmAuthToken: "+secret+"\nnpmScopes:\n"+
		"  a: &scope\n    npmRegistryServer: &url https://npm.test\n    npmAuthToken: "+secret+"\n  b: *scope\nnpmRegistryServer: *url\n")
	settings := get + "httpRetry; " + get + "npmRegistryServer; " + get + "npmScopes --json | grep -o npm.test"
	const want = "7\nhttps://npm.test\nnpm.test\nnpm.test\n"
	w.Sh(settings).OK().Prints(want)
	w.Run(settings).OK().Prints(want)
	w.Sh(get + "npmScopes").OK().Says(secret)
	w.Run(get + "npmScopes").OK().Lacks(secret)
}

func TestDockerReadsItsCopy(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		const docker = "docker"
		useTools(w, docker)
		// These commands read only files, and ask no daemon.
		w.Sh(docker + " context create other --docker host=unix://" + w.Path("~/none.sock")).OK()
		w.Write("~/.docker/config.json", `{"currentContext": "other", "later": {"n": 1, "b": true}, "auths": {"r.test": {"identitytoken": "`+secret+`"}}}`)
		current := docker + " context inspect --format '{{.Name}}'"
		const show = `cat "${DOCKER_CONFIG:-$HOME/.docker}/config.json"`
		w.Sh(current).OK().Prints("other\n")
		s := w.Start()
		s.Command(current).OK().Prints("other\n").Lacks("WARNING")
		s.Command(show).OK().Prints(`{"currentContext":"other","later":{"b":true,"n":1}}`)
		s.Allow("--read", "~/.docker/config.json").OK()
		w.Eventually("a command gets the token", func() bool { return strings.Contains(s.Command(show).Out, secret) })
		s.Floor(show).Lacks(secret)
	})
}
