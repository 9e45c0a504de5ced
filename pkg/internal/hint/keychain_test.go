package hint

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// unanswered is a session whose requests stay pending.
type unanswered struct{ approval.Session }

func (unanswered) Has(approval.Request) bool { return false }
func (unanswered) Asked(approval.Request)    {}

// withDefaults is macServer with the default presets, and any others.
func withDefaults(t *testing.T, system policy.System, presets ...string) *Server {
	t.Helper()
	s := macServer(t)
	s.Machine.System = system
	built, err := compile.Build(s.Machine, compile.Options{Layers: []compile.Layer{{Grants: grant.Of(grant.Preset, presets...)}}})
	if err != nil {
		t.Fatal(err)
	}
	s.Record = func() (*session.Record, error) { return &session.Record{Policy: built.Policy}, nil }
	s.Routed = true
	s.Requests = approval.NewQueue(approval.In(t.TempDir()), unanswered{}, nil, approval.Timeout)
	return s
}

func TestAFailedSignInOrTLSCheckNamesTheKeychainPreset(t *testing.T) {
	closed, open, linux := withDefaults(t, policy.Darwin), withDefaults(t, policy.Darwin, "keychain"), withDefaults(t, policy.Linux)
	for _, output := range []string{
		"security: SecKeychainSearchCreateFromAttributes: One or more parameters passed to a function were not valid.",
		"Platform secure storage failure: No keychain is available. You may need to restart your computer.",
		"Error: A default keychain could not be found.",
		"fatal: failed to get: -50",
		"fatal: could not read Username for 'https://github.com': Device not configured",
		"To get started with GitHub CLI, please run:  gh auth login",
		`Get "https://api.github.com/": tls: failed to verify certificate: x509: OSStatus -26276`,
		"IO error: no native root CA certificates found (errors: [])",
		"curl: (60) SSL certificate problem: unable to get local issuer certificate",
		"Error: self-signed certificate in certificate chain",
	} {
		request := agent.Request{Event: agent.AfterTool, Output: output}
		if got := closed.Respond(request); !strings.Contains(got.Model, "nd7 allow --preset keychain --session 7") || !strings.Contains(got.User, "--preset keychain") {
			t.Errorf("%s gave %+v", output, got)
		}
		read := agent.Request{Event: agent.AfterTool, Tool: agent.ReadTool, Output: output}
		for _, got := range []agent.Response{open.Respond(request), linux.Respond(request), closed.Respond(read)} {
			if strings.Contains(got.Model, "keychain") {
				t.Errorf("%s gave a needless hint: %s", output, got.Model)
			}
		}
	}
}

func TestTheKeychainIsNeverAskedFor(t *testing.T) {
	s := withDefaults(t, policy.Darwin)
	e, _ := s.Explainer()
	lookup := policy.Action{Op: policy.OpLookup, Service: keychain.Service}
	if request, asked := e.Request(Refusal{Action: lookup, Remedy: e.keychainRemedy()}); asked {
		t.Errorf("the prompt would ask for %+v", request)
	}
	// Programs try the keychain in passing, so a denial alone is no advice to open it.
	if s.KeychainRefused() || !s.Denied(lookup) || !s.KeychainRefused() || len(s.Summary()) > 0 {
		t.Errorf("refused: %v, summary: %v", s.KeychainRefused(), s.Summary())
	}
}
