package claude

import (
	"crypto/sha256"
	"fmt"
	"os/user"
	"regexp"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// serveKeychain lets Claude Code keep its login on a Mac. If the user's settings replace PATH, it adds to the variables that override them.
func (i *invocation) serveKeychain(l *agent.Launch, overrides map[string]string) {
	if i.System != policy.Darwin {
		return
	}
	dir := l.ServeKeychain(keychain.Server{Items: keychainItems(i.Env), Program: keychain.Program, Home: i.Home})
	unset := func(string) string { return "" }
	if path := i.sources.trusted().getenv("PATH", unset); dir != "" && path != "" && path == i.sources.getenv("PATH", unset) {
		overrides["PATH"] = dir + ":" + path
	}
}

// keychainItems returns the items of the Claude Code that starts with an environment: its login, its API key,
// its device's keys, and the two that it writes to try the keychain. The tokens that it keeps for code hosts are
// left out, as are the logins of the user's other config directories.
func keychainItems(env environ.Env) keychain.Items {
	const (
		probe = "Claude Code-write-check"
		// overflow is in the name of a backup of what does not fit in the login's item. It is too short to match a hash.
		overflow = `(-overflow-\w{1,7})?`
	)
	name := "Claude Code"
	if env.Get("CLAUDE_CODE_CUSTOM_OAUTH_URL") != "" {
		name += "-custom-oauth"
	}
	own := name + "(-credentials)?" + overflow + directoryHash(env) + overflow
	services := regexp.MustCompile("^(" + own + "|Claude Code-device-keys|Claude Code-doctor-probe|" + probe + ")$")
	return keychain.Items{Account: keychainAccount(env), Services: services, Probe: probe}
}

// directoryHash ends the names of the items of a config directory other than the default one.
func directoryHash(env environ.Env) string {
	dir := env.Get(loginDirVar)
	if dir == "" && !slices.Contains(env, loginDirVar+"=") {
		dir = env.Get(configDirVar)
	}
	if dir == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(norm.NFC.String(dir)))
	return fmt.Sprintf("-%x", sum[:4])
}

var plainAccount = lazy.Regexp(`^[\w.-]+$`)

func keychainAccount(env environ.Env) string {
	name := env.Get("USER")
	if name == "" {
		if current, err := user.Current(); err == nil {
			name = current.Username
		}
	}
	if !plainAccount().MatchString(name) {
		return "claude-code-user"
	}
	return name
}
