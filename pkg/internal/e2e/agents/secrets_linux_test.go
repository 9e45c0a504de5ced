package agents

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestClaudeWorksWithItsOwnKeyKeptByTheProxy(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		host := strings.ToLower(rand.Text()) + ".example"
		key := "sk-ant-api03-" + rand.Text() + rand.Text()
		w.Online().Sites.HandleFunc(host+"/", func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Api-Key") != key {
				http.Error(rw, "wrong key", http.StatusBadRequest)
				return
			}
			api.ServeHTTP(rw, r)
		})
		w.Setenv("ANTHROPIC_API_KEY="+key, "ANTHROPIC_BASE_URL=https://"+host)
		c := w.StartClaude(api, []string{"--secret", "ANTHROPIC_API_KEY@" + host})
		c.Bash(`cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n' | grep -a sk-ant- | sort -u`).Says("sk-ant-api03-nd7").Lacks(key)
		c.End().OK()
		w.Sh("grep -rla " + key + " ~").Exits(1)
	})
}
