package mac

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// The Security framework finds the login keychain and the list of keychains by $HOME, which is a scratch one.
func TestGHFindsItsTokenOnlyWithTheKeychainPreset(t *testing.T) {
	w := harness.New(t)
	w.Need("security", "gh")
	w.Mkdir("~/Library/Preferences")
	keychain := w.Mkdir("~/Library/Keychains") + "/login.keychain-db"
	w.Sh("security create-keychain -p made-up " + keychain + " && security add-generic-password -s gh:github.test -a '' -w " + harness.Secret + " " + keychain).OK()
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
