package redact

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// argumentSecret matches an argument that is a secret by the option or the scheme before it. Its second group is the secret.
var argumentSecret = lazy.Regexp(`(?i)(` +
	`(?:^|\s)--?[\w-]*(?:password|passwd|passphrase|token|secret|api-?key)[ =]+` +
	`|\b(?:authorization|[\w-]*api-?key|[\w-]*token|cookie): *(?:bearer +|basic +|token +)?` +
	`|\s(?:-u|--user) +["']?[^\s:"']+:` +
	`|\b(?:(?:mysql\w*|mariadb\w*)\s[^|;&\n]*?-p|(?:sshpass|login)\s(?:[^|;&\n]*?\s)?-p *|redis-cli\s(?:[^|;&\n]*?\s)?-a +)` +
	`)("[^"]+"|'[^']+'|[^\s"'-][^\s"']*)`)

// CommandLine returns a command, or a message that quotes one, without its secrets. It need not run afterwards.
func CommandLine(text string) string {
	text = argumentSecret().ReplaceAllStringFunc(text, func(match string) string {
		groups := argumentSecret().FindStringSubmatch(match)
		if strings.HasPrefix(strings.TrimPrefix(groups[2], `"`), "$") { // It only names a variable.
			return match
		}
		return groups[1] + Withheld
	})
	return string(Redactor{}.Text(Shell, []byte(text)))
}
