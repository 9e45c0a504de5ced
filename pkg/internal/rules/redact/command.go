package redact

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// wordEnd has the characters at which a word of the shell's ends, so that no command is taken for a part of a secret.
const wordEnd = `\s"';&|<>()\x60`

// secretHeader matches the name of a header whose value is a secret, with its scheme.
const secretHeader = `(?:authorization|[\w-]*api-?key|[\w-]*token|cookie): *(?:bearer +|basic +|token +)?`

// quotedHeader matches such a header up to its closing quote. Its first or its second group is the secret.
var quotedHeader = lazy.Regexp(`(?i)'` + secretHeader + `([^'\n]*)'|"` + secretHeader + `([^"\n]*)"`)

// argumentSecret matches an argument that is a secret by the option or the scheme before it. Its second group is the secret.
var argumentSecret = lazy.Regexp(`(?i)(` +
	`(?:^|\s)--?[\w-]*(?:password|passwd|passphrase|token|secret|api-?key)[ =]+` +
	`|\b` + secretHeader +
	`|[:\s]_auth(?:Token)? +|[?&]sig=|hooks\.slack\.com/services/` +
	`|\s(?:-u|--user) +["']?[^\s:"']+:` +
	`|\b(?:(?:mysql\w*|mariadb\w*)\s[^|;&\n]*?-p|(?:sshpass|login)\s(?:[^|;&\n]*?\s)?-p *|redis-cli\s(?:[^|;&\n]*?\s)?-a +)` +
	`)("[^"]+"|'[^']+'|[^-` + wordEnd + `][^` + wordEnd + `]*)`)

// CommandLine returns a command, or a message that quotes one, without its secrets. It need not run afterwards.
func CommandLine(text string) string {
	text = string(Redactor{Marks: true}.Text(Shell, []byte(text)))
	text = quotedHeader().ReplaceAllStringFunc(text, func(match string) string {
		groups := quotedHeader().FindStringSubmatch(match)
		value, quote := groups[1]+groups[2], match[:1]
		if value == "" || isComputed(quote+value) {
			return match
		}
		return strings.TrimSuffix(match, value+quote) + Withheld + quote
	})
	return argumentSecret().ReplaceAllStringFunc(text, func(match string) string {
		groups := argumentSecret().FindStringSubmatch(match)
		if isComputed(groups[2]) {
			return match
		}
		return groups[1] + Withheld
	})
}

// isComputed reports whether a word, which may begin with a quote, only names a variable or runs a command.
func isComputed(word string) bool {
	text := strings.TrimPrefix(word, `"`)
	return !strings.HasPrefix(word, "'") && (strings.HasPrefix(text, "$") || strings.Contains(text, "$("))
}
