package codex

import (
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// inKeychain says what Codex keeps in a Mac's keychain, or "". By default its own login is in a file, and those of MCP servers are not.
func (c config) inKeychain() string {
	if c.loginInKeychain() {
		return "its login"
	}
	for _, entry := range c.Servers {
		server, _ := entry.(map[string]any)
		if c.ServerLoginStore != "file" && server["url"] != nil && server["bearer_token_env_var"] == nil && server["enabled"] != false {
			return "the logins of its MCP servers"
		}
	}
	return ""
}

func (c config) loginInKeychain() bool { return c.LoginStore == "keyring" || c.LoginStore == "auto" }

// nameRoots gives Codex the system's roots as a file, where it cannot list them from the keychain.
func nameRoots(s agent.Session, l *agent.Launch) {
	const variable = "SSL_CERT_FILE"
	if keychain.Closed(s.Policy, policy.Floor) && l.Env.Get(variable) == "" {
		l.Env = l.Env.With(variable, "/etc/ssl/cert.pem")
	}
}
