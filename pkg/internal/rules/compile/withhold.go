package compile

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

var (
	secretName = lazy.Regexp(`(?i)TOKEN($|_|\d)|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|WEBHOOK|^SSHPASS$|_(KEY|PAT|PASS|PWD|AUTH|DSN|COOKIE|JWT)$|^(BW|OP)_SESSION`)
	// A URL with a password in it, a private key, or a token with a well-known beginning.
	secretValue = lazy.Regexp(`://[^/@:\s]*:[^/@\s]+@|PRIVATE KEY-----|(?i:(AccountKey|Password|Authorization|api-key)=\S)|^(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|sk_live_|npm_|hf_)[\w-]{20,}$`)
	// A switch, or the path of a file that holds the secret.
	harmlessValue = lazy.Regexp(`(?i)^(|[01]|true|false|yes|no|on|off)$`)
	namesAFile    = lazy.Regexp(`(?i)_(FILE|PATH|DIR|CREDENTIALS)$`)
)

// looksSecret leaves the standard proxy variables alone, since nd7 puts its own in their place.
func looksSecret(name, value string) bool {
	if harmlessValue().MatchString(value) || slices.Contains(proxy.Variables, name) || (namesAFile().MatchString(name) && strings.HasPrefix(value, "/")) {
		return false
	}
	return secretName().MatchString(name) || secretValue().MatchString(value)
}

// WithheldNote tells the user which variables a session lacks.
func WithheldNote(names []string) ui.Note {
	return ui.Notef("withheld: %s; --env NAME keeps one", strings.Join(names, ", "))
}

// withhold takes the variables that look like secrets out of the session's environment.
func (b *builder) withhold() {
	var names []string
	for _, entry := range b.Result.Env {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.Contains(b.keep, name) && looksSecret(name, value) && !b.signsInWith(name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	b.Result.Env = b.Result.Env.Without(names...)
	b.Withheld = names
}

// signsInWith reports whether the session's agent needs a variable.
func (b *builder) signsInWith(name string) bool {
	return slices.ContainsFunc(b.needs.Variables, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
