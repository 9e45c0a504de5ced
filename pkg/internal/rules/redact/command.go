package redact

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// wordEnd has the characters at which a word of the shell's ends, so that no command is taken for a part of a secret.
const wordEnd = `\s"';&|<>()\x60`

// argumentSecret matches an argument that is a secret by the option or the scheme before it. Its second group is the secret.
var argumentSecret = lazy.Regexp(`(?i)(` +
	`(?:^|\s)--?[\w-]*(?:password|passwd|passphrase|token|secret|api-?key)[ =]+` +
	`|\b(?:authorization|[\w-]*api-?key|[\w-]*token|cookie): *(?:bearer +|basic +|token +)?` +
	`|_auth\w* +|[?&]sig=|hooks\.slack\.com/services/` +
	`|\s(?:-u|--user) +["']?[^\s:"']+:` +
	`|\b(?:(?:mysql\w*|mariadb\w*)\s[^|;&\n]*?-p|(?:sshpass|login)\s(?:[^|;&\n]*?\s)?-p *|redis-cli\s(?:[^|;&\n]*?\s)?-a +)` +
	`)("[^"]+"|'[^']+'|[^-` + wordEnd + `][^` + wordEnd + `]*)`)

// CommandLine returns a command, or a message that quotes one, without its secrets. It need not run afterwards.
func CommandLine(text string) string {
	text = string(Redactor{Marks: true}.Text(Shell, []byte(text)))
	return argumentSecret().ReplaceAllStringFunc(text, func(match string) string {
		groups := argumentSecret().FindStringSubmatch(match)
		if value := strings.TrimPrefix(groups[2], `"`); strings.HasPrefix(value, "$") || strings.Contains(value, "$(") { // It is computed.
			return match
		}
		return groups[1] + Withheld
	})
}
