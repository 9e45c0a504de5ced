package tools

import (
	"net"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestTheGrantForACacheIsEnough(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setUp, cache string }{
		"new":    {"true", "~/.cache/ccache"},
		"in use": {"echo 'int b;' > b.c && ccache gcc -c b.c", "~/.cache/ccache"},
		"legacy": {"mkdir ~/.ccache && echo 'int b;' > b.c && ccache gcc -c b.c", "~/.ccache"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.Need("ccache", "gcc")
			w.Sh(c.setUp).OK()
			s := w.Start("--without", "ccache")
			s.RetryAfterSuggestion(compileWithCcache, "--write "+w.Path(c.cache))
			s.Command(compileWithCcache + " && ccache --print-stats | grep -c '_cache_hit.1'").OK()
		})
	}
}

func TestTheGrantForAnHTTPSPushIsEnough(t *testing.T) {
	f := harness.NewForge(harness.Repository(t))
	f.Need("gh")
	f.Write("~/.git-credentials", "https://me:"+f.Token+"@forge.example\n")
	f.Write("~/.config/gh/hosts.yml", "forge.example:\n  user: me\n  oauth_token: "+f.Token+"\n")
	f.Sh("git push -q ~/outside/r.git main && git remote add origin https://forge.example/r.git").OK()
	const push = "git push origin main:"
	for name, c := range map[string]struct{ helper, preset string }{"store": {"store", "git-https"}, "gh": {"!gh auth git-credential", "gh"}} {
		f.Sh("git config --global credential.helper '" + c.helper + "'").OK()
		f.Start("--host", "forge.example").RetryAfterSuggestion(push+name, "--secret git@forge.example")
		f.Run(push+name+"-preset", "--host", "forge.example", "--preset", c.preset).OK()
	}
	f.Sh("git -C ~/outside/r.git branch").Prints("  gh\n  gh-preset\n* main\n  store\n  store-preset\n")
}

func TestTheGrantForGHIsEnough(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		f := harness.NewForge(w)
		w.Need("gh")
		w.Write("~/.config/gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: "+f.Token+"\n")
		w.Write("~/.config/gh/config.yml", "aliases:\n  me: api /user\n")
		s := w.Start()
		s.RetryAfterSuggestion("gh api /user", "--secret github").Says(harness.SignedIn)
		s.Command("gh me").OK().Says(harness.SignedIn)

		w.Sh("rm -r ~/.config/gh").OK()
		w.Setenv("GH_TOKEN=" + f.Token)
		w.Start().RetryAfterSuggestion("gh api /user", "--secret github").Says(harness.SignedIn)
		w.Run("gh api /user", "--preset", "gh").OK().Says(harness.SignedIn)
	})
}

func TestTheGrantForRedisIsEnough(t *testing.T) {
	w := newWorkspace(t)
	w.Need("redis-server", "redis-cli")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	port, socket := harness.Port(free.Addr().String()), w.Path("~/outside/s")
	w.Must(free.Close())
	server := w.Cmd("redis-server", "--bind", "127.0.0.1", "--port", port, "--unixsocket", socket, "--save", "")
	w.Must(server.Start())
	t.Cleanup(func() {
		w.Must(server.Process.Kill())
		_ = server.Wait() // It reports the signal.
	})
	w.Eventually("Redis answers", func() bool { return w.Sh("redis-cli -s "+socket+" ping").Code == 0 })
	s := w.Start()
	s.RetryAfterSuggestion("redis-cli -p "+port+" ping", "--connect "+port).Says("PONG")
	s.RetryAfterSuggestion("redis-cli -s "+socket+" ping", "--connect "+socket).Says("PONG")
}
