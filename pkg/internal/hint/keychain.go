package hint

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// keychainErrors are what programs print when they cannot reach the keychain, for a login or for the roots that they trust.
var keychainErrors = []string{
	// The security tool, and the framework's texts for -25291, -25307 and -50, which libraries pass on.
	"security: seckeychain", "no keychain is available", "a default keychain could not be found", "one or more parameters passed to a function were not valid",
	// git-credential-osxkeychain, and SwiftPM.
	"failed to get: -50", "failed to get: -25", "in keychain: status",
	// Go, libgit2, rustls, curl and Node.
	"x509: osstatus", "x509: certificate signed by unknown authority", "securetransport error", "untrusted connection error",
	"no native root ca certificates found", "invalid peer certificate: unknownissuer", "ssl certificate problem",
	"unable to get local issuer certificate", "self-signed certificate in certificate chain",
}

// keychainRemedy reveals logins, so the prompt never asks for it.
func (e Explainer) keychainRemedy() approval.Request {
	return e.requestOf(grant.Of(grant.Preset, keychain.Preset))
}

// KeychainRefused reports whether the kernel is known to have refused a program the keychain.
func (w *Recorder) KeychainRefused() bool { return w.keychainRefused.Load() }

// addKeychainHint names the preset after a failed sign-in or TLS check.
func (m matcher) addKeychainHint(response agent.Response) agent.Response {
	profile := m.profile
	if !m.server.Routed {
		profile = policy.Floor
	}
	// A file that a tool has read may quote an error.
	if m.Tool == agent.ReadTool || !keychain.Closed(m.Policy, profile) || !slices.ContainsFunc(m.matches, m.mayNeedKeychain) {
		return response
	}
	remedy := m.keychainRemedy()
	remedy.Restart = profile == policy.Floor
	command := remedy.Command(m.server.Session)
	if remedy.Restart && !m.server.Restartable {
		command = "nd7 run --preset " + keychain.Preset + " ..."
	}
	hint := "nd7 keeps the keychain closed, which can make a sign-in or a TLS check fail. If nothing narrower helps, the user can open it with:\n  " +
		ui.Escape(command) + warningComment(remedy)
	response.Model = strings.TrimSpace(response.Model + "\n" + hint + "\nDo not work round this: tell the user.")
	response.User = strings.TrimSpace(response.User + "\n" + hint)
	return response
}

// mayNeedKeychain is false for a missing login that the user has just granted as a secret.
func (m matcher) mayNeedKeychain(c errorMatch) bool {
	if c.Kind != GitLogin && c.Kind != GHLogin {
		return c.Kind == Keychain
	}
	now, ok := m.server.Explainer()
	refusal, _ := m.missingSecret(c)
	return !ok || !now.Meets(refusal.Remedy)
}
