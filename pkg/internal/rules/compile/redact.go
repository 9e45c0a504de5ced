package compile

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// RedactedFile is a hidden file that holds settings as well as secrets.
type RedactedFile struct {
	Path string
	// Target is the file to read while Path is a symlink, or "".
	Target string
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
		{Path: "$NPM_CONFIG_USERCONFIG|~/.npmrc", Redact: r.Npmrc, Variable: "NPM_CONFIG_USERCONFIG"},
		{Path: "$CONFIG/pnpm/rc", Redact: r.Npmrc},
		{Path: "~/.yarnrc", Redact: r.Yarnrc},
		{Path: "~/.yarnrc.yml", Redact: r.YAML},
		{Path: "$DOCKER_CONFIG/config.json|~/.docker/config.json", Redact: r.JSON},
	} {
		link := b.ownName(b.firstPath(file.Path))
		file.Path = b.Real(link)
		byUser := func(rule policy.Rule) bool {
			return rule.Kind == policy.Hide && b.System.Within(file.Path, rule.Path) && rule.Source != policy.FromPreset("credentials")
		}
		if b.Policy.Access(policy.Floor, file.Path) == policy.Hidden && !slices.ContainsFunc(b.Policy.Rules, byUser) {
			b.Redacted = append(b.Redacted, file)
			if link != file.Path && b.listed(link) {
				b.Redacted = append(b.Redacted, RedactedFile{Path: link, Target: file.Path, Redact: file.Redact})
			}
		}
	}
}
