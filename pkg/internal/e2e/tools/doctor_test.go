package tools

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestMakeInstallFromAFreshClone(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	install := w.Cmd("/bin/bash", "-c", `git clone -q "$0" "$1/src" && umask 0 && make -C "$1/src" install PREFIX="$1/prefix" && rm -rf "$1/src"`, harness.Repo(), w.Home)
	install.Env = append(os.Environ(), "GOPROXY=off") // the caller's caches
	w.Do(install).OK()
	w.Sh(liveGrant(w.Path("~/prefix/bin/nd7"), w.Path("~/prefix/libexec/nd7-exec"))).OK()
	w.Holds("~/outside/granted", "")
}

// liveGrant is a script that runs a session in which a write fails, is allowed, and works.
func liveGrant(nd7, exit string) string {
	try := exit + " -c 'touch ~/outside/granted'"
	return "mkfifo tried go; " + nd7 + ` run bash -c "! ` + try + ` && echo > tried && read x < go && ` + try + `" &
		read -t 20 x <> tried && ` + nd7 + " allow --session $! ~/outside && echo > go && wait $!"
}
