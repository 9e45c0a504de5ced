package gemini

import (
	"cmp"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// inKeychain says what Gemini CLI keeps in a Mac's keychain, or "". By default a Google login is in a file.
// It ignores the project's settings, which a session may have written.
func inKeychain(i *agent.Invocation) string {
	var method string
	for _, s := range loadSettings(i) {
		if !s.inProject {
			method = cmp.Or(s.Security.Auth.SelectedType, method)
		}
	}
	switch get := i.Env.Get; {
	case get("GEMINI_FORCE_FILE_STORAGE") == "true":
		return ""
	case get("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE") == "true":
		return "its logins"
	case method == "gemini-api-key" && get("GEMINI_API_KEY") == "":
		return "its API key"
	}
	return ""
}
