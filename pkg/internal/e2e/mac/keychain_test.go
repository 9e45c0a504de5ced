package mac

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// addItem makes a login keychain with one item. The Security framework finds that keychain, and the list of keychains, by $HOME.
func addItem(w *harness.Workspace, service, account, value string) {
	w.T.Helper()
	w.Mkdir("~/Library/Preferences")
	keychain := w.Mkdir("~/Library/Keychains") + "/login.keychain-db"
	w.Do(w.Cmd("/usr/bin/security", "create-keychain", "-p", "made-up", keychain)).OK()
	w.Do(w.Cmd("/usr/bin/security", "add-generic-password", "-s", service, "-a", account, "-w", value, keychain)).OK()
}

// withoutAPIKey runs test with each version of Claude Code, which then has only the keychain to sign in with.
func withoutAPIKey(t *testing.T, test func(*harness.Workspace)) {
	t.Helper()
	harness.EachClaude(t, func(w *harness.Workspace, _ *mockapi.API) {
		w.Need("security")
		w.Setenv("ANTHROPIC_API_KEY=", "USER=tester")
		test(w)
	})
}

// The network is off, because Claude Code would show the made-up login to its real servers.
func TestClaudeCodeFindsItsLoginWithTheKeychainClosed(t *testing.T) {
	withoutAPIKey(t, func(w *harness.Workspace) {
		const status = "nd7 run --network off claude auth status --json"
		w.Sh(status).Says(`"loggedIn": false`)
		addItem(w, "Claude Code-credentials", "tester", `{"claudeAiOauth": {"accessToken": "made-up", "expiresAt": 4102444800000, "scopes": ["user:inference"]}}`)
		w.Sh(status).Says(`"loggedIn": true`)
	})
}

// Before it asks for a new token, Claude Code makes sure that it can save one. The proxy then refuses the request.
func TestClaudeCodeTriesToRefreshItsLoginWithTheKeychainClosed(t *testing.T) {
	withoutAPIKey(t, func(w *harness.Workspace) {
		w.Setenv("ANTHROPIC_BASE_URL=", "CLAUDE_CODE_MAX_RETRIES=0")
		addItem(w, "Claude Code-credentials", "tester", `{"claudeAiOauth": {"accessToken": "made-up", "refreshToken": "made-up", "expiresAt": 1, "scopes": ["user:inference"]}}`)
		w.Sh("nd7 run --network off claude -p go").Lacks("Keychain")
		w.ND7("log").Says("platform.claude.com")
		w.Sh("nd7 run --network off claude auth logout").OK()
		w.Sh("security find-generic-password -s 'Claude Code-credentials'").Exits(44)
	})
}

func TestGHFindsItsTokenOnlyWithTheKeychainPreset(t *testing.T) {
	w := harness.New(t)
	w.Need("security", "gh")
	addItem(w, "gh:github.test", "", harness.Secret)
	const token = "gh auth token --hostname github.test"
	w.Sh(token).OK().Says(harness.Secret)
	s := w.Start()
	for _, do := range s.Profiles() {
		do(token).Exits(1).Lacks(harness.Secret)
	}
	s.Allow("--preset", "keychain").OK()
	s.Command(token).OK().Says(harness.Secret)
}

// A program that reaches the system's roots gives the same answer as outside. For the server's made-up certificate that is a refusal.
func TestTLSNeedsNoKeychain(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	const roots = "/System/Library/Keychains/SystemRootCertificates.keychain"
	for name, c := range map[string]struct{ needs, script, want string }{
		"curl":                 {"curl", "curl -s " + server.URL + "; echo status $?", "status 60"},
		"Go":                   {"true", harness.Helper("get", server.URL), "certificate"},
		"git":                  {"git", "git ls-remote " + server.URL, "certificate"},
		"Node's list of roots": {"security node", `node -p '({roots: tls.getCACertificates("system").length})'`, "{ roots: "},
		"a real root": {
			"security", "security find-certificate -p -c 'ISRG Root X1' " + roots + " >root.pem && security verify-cert -L -l -c root.pem", "successful",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Need(strings.Fields(c.needs)...)
			outside := w.Sh("exec 2>&1; " + c.script).Says(c.want)
			w.Start("--connect", strings.TrimPrefix(server.URL, "https://")).Command(c.script).Prints(outside.Out)
		})
	}
}
