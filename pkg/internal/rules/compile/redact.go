package compile

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// RedactedFile is a hidden file that holds settings as well as secrets.
type RedactedFile struct {
	Path string
	// Redact returns the content without the secrets.
	Redact func([]byte) []byte
	// Variable tells the file's tool to read another file in its place, or is "".
	Variable string
}

// findRedacted lists the files that a session gets a copy of. One that the user hides by name stays empty.
func (b *builder) findRedacted() {
	env := b.Result.Env
	r := redact.Redactor{IsSecret: looksSecret, IsSet: func(variable string) bool { return env.Get(variable) != "" }}
	for _, file := range []RedactedFile{
		{"$NPM_CONFIG_USERCONFIG|~/.npmrc", r.Npmrc, "NPM_CONFIG_USERCONFIG"},
		{"$CONFIG/pnpm/rc", r.Npmrc, ""},
		{"~/.yarnrc", r.Yarnrc, ""},
		{"~/.yarnrc.yml", r.YAML, ""},
		{"$DOCKER_CONFIG/config.json|~/.docker/config.json", r.JSON, ""},
	} {
		file.Path = b.Real(b.firstPath(file.Path))
		byUser := func(rule policy.Rule) bool {
			return rule.Kind == policy.Hide && b.System.Within(file.Path, rule.Path) && rule.Source != policy.FromPreset("credentials")
		}
		if b.Policy.Access(policy.Floor, file.Path) == policy.Hidden && !slices.ContainsFunc(b.Policy.Rules, byUser) {
			b.Redacted = append(b.Redacted, file)
		}
	}
}
