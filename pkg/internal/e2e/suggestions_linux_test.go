package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// retryAfterSuggestion requires that a script fails with a hint, and succeeds once the suggested line has run.
func retryAfterSuggestion(s *harness.Session, script, grant string) harness.Result {
	s.T.Helper()
	runSuggestion(s.Workspace, runWithHook(s, script).Says(grant+" --session"))
	return s.Command(script).OK()
}

func TestTheGrantForANewTreeIsEnough(t *testing.T) {
	w := repository(t)
	s := w.Start()
	retryAfterSuggestion(s, "git worktree add ../x", "--create --write "+w.Path("~/x"))
	retryAfterSuggestion(s, "git worktree add ../trees/y", "--create --write "+w.Path("~/trees"))
	retryAfterSuggestion(s, "git clone -q . ../clone", "--create --write "+w.Path("~/clone"))
	w.Holds("~/x/sub/file", "text")
}

func TestTheGrantForACacheIsEnough(t *testing.T) {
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
			retryAfterSuggestion(s, compileWithCcache, "--write "+w.Path(c.cache))
			s.Command(compileWithCcache + " && ccache --print-stats | grep -c '_cache_hit.1'").OK()
		})
	}
}

func TestTheGrantForAnHTTPSPushIsEnough(t *testing.T) {
	w := repository(t)
	w.Need("gh")
	w.Sh("git init -q --bare ~/outside/r.git").OK()
	backend := &cgi.Handler{
		Path: strings.TrimSpace(w.Sh("git --exec-path").OK().Out) + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + w.Outside, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"},
	}
	w.Online().Sites.HandleFunc("push.example/", func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(rw, r)
	})
	w.Write("~/.git-credentials", "https://me:"+secret+"@push.example\n")
	w.Write("~/.config/gh/hosts.yml", "push.example:\n  user: me\n  oauth_token: "+secret+"\n")
	const push = "git push https://push.example/r.git main:"
	s := w.Start()
	runWithHook(s, push+"none").Says("let the user do this step").Lacks("nd7 allow")
	w.Sh("git config --global credential.helper store").OK()
	retryAfterSuggestion(s, push+"store", "--preset git-https")
	w.Sh("git config --global credential.helper '!gh auth git-credential'").OK()
	retryAfterSuggestion(s, push+"gh", "--preset gh")
	w.Sh("git -C ~/outside/r.git branch").Prints("  gh\n  store\n")
}

func TestTheGrantForGHIsEnough(t *testing.T) {
	w := newWorkspace(t)
	w.Need("gh")
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, harness.Greeting) }))
	t.Cleanup(server.Close)
	w.Setenv("GH_NO_UPDATE_NOTIFIER=1")
	w.Write("~/.config/gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: "+secret+"\n")
	api := "gh api " + server.URL + "/user"
	connect := []string{"--connect", harness.Port(server.Listener.Addr().String())}
	retryAfterSuggestion(w.Start(connect...), api, "--preset gh").Says(harness.Greeting)

	w.Sh("rm -r ~/.config/gh").OK()
	w.Setenv("GH_TOKEN=" + secret)
	runWithHook(w.Start(connect...), api).Says("nd7 run --preset gh").Lacks("nd7 allow")
	w.Run(api, append(connect, "--preset", "gh")...).OK().Says(harness.Greeting)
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
	retryAfterSuggestion(s, "redis-cli -p "+port+" ping", "--connect "+port).Says("PONG")
	retryAfterSuggestion(s, "redis-cli -s "+socket+" ping", "--connect "+socket).Says("PONG")
}
