package harness

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"path"
	"strings"
	"sync"
)

// SignedIn is in the answer that a Forge gives to its own token.
const SignedIn = "signed in"

// Forge is one account at a code host, a registry and an API. It serves the files in the workspace's outside directory.
type Forge struct {
	*Workspace
	Token string
	git   *cgi.Handler

	mu sync.Mutex
	// writes is what the APIs have been asked to change.
	writes []string
}

var (
	// forges holds each account by its token, since the tests share the names of the hosts.
	forges     sync.Map
	serveForge sync.Once
)

// NewForge makes an account with a new token and an empty repository.
func NewForge(w *Workspace) *Forge {
	f := &Forge{Workspace: w, Token: "ghp_" + rand.Text() + rand.Text()[:10]}
	w.Sh("git init -q --bare -b main ~/outside/r.git").OK()
	// gh sends telemetry for a random share of its runs, which would bring a request for that host.
	w.Setenv("GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false")
	f.git = &cgi.Handler{
		Path: strings.TrimSpace(w.Sh("git --exec-path").OK().Out) + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + w.Outside, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"},
	}
	forges.Store(f.Token, f)
	sites := w.Online().Sites
	serveForge.Do(func() {
		for _, host := range []string{"github.com", "api.github.com", "gitlab.com", "forge.example", "h2.forge.example"} {
			sites.HandleFunc(host+"/", authenticate)
		}
	})
	return f
}

func authenticate(w http.ResponseWriter, r *http.Request) {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if _, password, ok := r.BasicAuth(); ok {
		token = password
	}
	account, ok := forges.Load(token + r.Header.Get("X-Api-Key") + r.Header.Get("Private-Token"))
	if !ok {
		w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
		http.Error(w, `{"error": "who are you"}`, http.StatusUnauthorized)
		return
	}
	account.(*Forge).serve(w, r)
}

func (f *Forge) serve(w http.ResponseWriter, r *http.Request) {
	file := f.Outside + "/" + path.Base(r.URL.Path)
	switch {
	case strings.HasSuffix(r.URL.Path, "/objects/batch"):
		f.serveLFSBatch(w, r)
	case strings.Contains(r.URL.Path, "/locks"):
		http.NotFound(w, r)
	case strings.Contains(r.URL.Path, ".git/"):
		r.TransferEncoding = nil // The CGI handler refuses a chunked body, which git-http-backend can read.
		f.git.ServeHTTP(w, r)
	case r.URL.Path == "/user":
		fmt.Fprintf(w, "%q", SignedIn+" over "+r.Proto)
	case r.Host == "api.github.com" && r.URL.Path == "/graphql":
		f.serveGraphQL(w, r)
	case r.Host == "api.github.com", strings.HasPrefix(r.URL.Path, "/api/"):
		f.serveREST(w, r)
	case r.URL.Path == "/echo": // Each line is answered before the next is sent.
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.WriteHeader(http.StatusOK)
		for line, err := make([]byte, 64), error(nil); err == nil; {
			var n int
			_ = http.NewResponseController(w).Flush()
			n, err = r.Body.Read(line)
			_, _ = w.Write(line[:n])
		}
	case r.Method == http.MethodPut:
		data, _ := io.ReadAll(r.Body)
		_ = os.WriteFile(file, data, 0o600)
	default:
		http.ServeFile(w, r, file)
	}
}

func (f *Forge) serveLFSBatch(w http.ResponseWriter, r *http.Request) {
	type action struct {
		Href   string            `json:"href"`
		Header map[string]string `json:"header"`
	}
	var batch struct {
		Operation string `json:"operation,omitempty"`
		Objects   []struct {
			OID     string            `json:"oid"`
			Size    int64             `json:"size"`
			Actions map[string]action `json:"actions"`
		} `json:"objects"`
	}
	_ = json.NewDecoder(r.Body).Decode(&batch)
	header := map[string]string{"Authorization": r.Header.Get("Authorization")} // Gitea repeats it too.
	for i, o := range batch.Objects {
		batch.Objects[i].Actions = map[string]action{batch.Operation: {"https://" + r.Host + "/lfs/" + o.OID, header}}
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	_ = json.NewEncoder(w).Encode(batch)
}

// ExpectNoTrace requires that the token is in nothing that nd7 has written.
func (f *Forge) ExpectNoTrace() {
	f.T.Helper()
	f.Sh("grep -rlaD skip " + f.Token + " ~/.nd7").Exits(1).Prints("")
}
