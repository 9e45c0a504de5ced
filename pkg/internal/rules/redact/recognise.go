package redact

import (
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// moreLines matches the lines over which a long key goes on.
const moreLines = `(?:\\?\r?\n[ \t]*[\w+/.-]+=*)+`

const tokenPattern = `(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|[sr]k_live_|dckr_pat_|pypi-Ag|AIza|AKCp|cmVmd|AGE-SECRET-KEY-)[\w-]{20,}|` +
	`(?:npm|hf)_[A-Za-z0-9]{20}[\w-]*|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+`

var (
	// token matches a token with a well-known beginning.
	token      = lazy.Regexp(`\b(?:` + tokenPattern + `)`)
	privateKey = lazy.Regexp(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\w\s+/=\\#;:,."'-]{16,}?-----END [A-Z ]*-----|` + moreLines + `)`)
	// secretText matches a variable's value that has a password or a private key somewhere in it.
	secretText = lazy.Regexp(`://[^/@:\s]*:[^/@\s]+@|PRIVATE KEY-----|(?i:(AccountKey|Password|Authorization|api-key)=\S)`)
	// proxyLogin matches the login of a proxy whose address has no scheme.
	proxyLogin = lazy.Regexp(`^[^\s:/@]+:([^\s/]\S*)@`)
	isSwitch   = lazy.Regexp(`(?i)^(|[01]|true|false|yes|no|on|off)$`)
)

// The words that make a name a secret's: anywhere in it, at the end of a word, and as its last word.
var (
	secretParts = []string{
		"SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "WEBHOOK", "APIKEY", "API_KEY", "ACCESSKEY", "ACCESS_KEY",
		"PRIVATEKEY", "PRIVATE_KEY", "SSHPASS", "SMTPPASS", "AUTH_IDENT", "EXTRAHEADER", "EXTRA_HEADER", "HTTP_HEADERS",
	}
	secretEnds = []string{"_KEY", "_PAT", "_PASS", "_PW", "_PWD", "_AUTH", "_OAUTH", "_AUTHORIZATION", "_BEARER", "_DSN", "_COOKIE", "_JWT"}
	tokenWord  = lazy.Regexp(`TOKEN($|_|\d)`)
	// bundlerOption matches those of Bundler's names with two underscores that are not a host's login.
	bundlerOption = lazy.Regexp(`^BUNDLE_(BUILD|GEM|LOCAL|MIRROR)__`)
)

// secretName reports whether a variable's name is that of a secret.
func secretName(name string) bool {
	name = strings.ToUpper(name)
	return hasAny(name, strings.Contains, secretParts...) || hasAny(name, strings.HasSuffix, secretEnds...) ||
		hasAny(name, strings.HasPrefix, "BW_SESSION", "OP_SESSION") ||
		(strings.Contains(name, "TOKEN") && tokenWord().MatchString(name)) ||
		(strings.HasPrefix(name, "BUNDLE_") && strings.Contains(name, "__") && !bundlerOption().MatchString(name))
}

// Variable reports whether a variable has a secret, and returns what a session can have of its value, if anything.
// An address stays, without the secret, or its tool would turn from a company's registry to the public one.
func Variable(name, value string) (kept string, secret bool) {
	namesAFile := strings.HasPrefix(value, "/") && hasAny(strings.ToUpper(name), strings.HasSuffix, "_FILE", "_PATH", "_DIR", "_CREDENTIALS")
	if namesAFile || isSwitch().MatchString(value) || isQuantity(name, value) {
		return value, false
	}
	hasSecret := func(value string) bool {
		return secretName(name) || secretText().MatchString(value) || isToken(value) || (namesAProxy(name) && proxyLogin().MatchString(value))
	}
	kept = URLs(value)
	switch {
	case kept == value && !hasSecret(value):
		return value, false
	case namesAService(name, value) && !hasSecret(kept):
		return kept, true
	}
	return "", true
}

var countsSomething = lazy.Regexp(`(?i)(^|_)(COUNT|LIMIT|MAX|MIN|SIZE|LENGTH|BUDGET|TTL|TIMEOUT|EXPIRY)(_|$)`)

// isQuantity reports whether a setting only counts or limits something, as TOKEN_COUNT does.
func isQuantity(name, value string) bool {
	return isNumber().MatchString(value) && countsSomething().MatchString(name)
}

func isToken(value string) bool {
	return len(value) >= shortestToken && token().FindString(value) == value
}

// namesAProxy is false of GOPROXY, which names a registry.
func namesAProxy(name string) bool {
	return strings.EqualFold(name[max(0, len(name)-len("proxy")):], "proxy") && name != "GOPROXY"
}

// namesAService reports whether a variable is of use without its login. A tool that lacks its own proxy takes the session's.
func namesAService(name, value string) bool {
	return hasAny(value, strings.Contains, "http://", "https://") && !secretName(name) && !namesAProxy(name)
}

var (
	// aboutASecret matches the name of a setting that only says how a secret is found or kept.
	aboutASecret = lazy.Regexp(`(_(HELPERS?|PROVIDERS?|COMMAND|CMD|TYPE|METHOD|MODES?|TIME|TIMEOUT|LENGTH|OPTIONS|OPTS|PROMPT|USERNAME|FILE|PATH|DIR)|STORE|EVAL)$`)
	// notASecret matches a version, a path, a key binding, a command of git's, and what has no letter or digit.
	notASecret = lazy.Regexp(`^(null|\d{1,3}(\.\d+)*|(~|\.\.?)/.*|(\^|\\[eCM]|ctrl-|alt-).{0,6}|![\w/.-]+(\(\))? .*|[^\pL\pN]*)$`)
	// publicKey matches how git and GnuPG are told which key to sign with.
	publicKey = lazy.Regexp(`^((0x)?[[:xdigit:]]{8,40}!?|(key::)?(sk-)?(ssh|ecdsa)-.*|.*@.*)$`)
)

// asVariable returns a setting's name as a variable's would be spelled. A leading underscore lets auth count as _AUTH does.
func asVariable(name string) string {
	out := make([]byte, 0, len(name)+4)
	if strings.ContainsFunc(name, unicode.IsLower) {
		out = append(out, '_')
	}
	for i := range len(name) {
		switch c := name[i]; {
		case c == '.' || c == '-':
			out = append(out, '_')
		case isUpper(c) && i > 0 && isLower(name[i-1]):
			out = append(out, '_', c)
		case isLower(c):
			out = append(out, c-'a'+'A')
		default:
			out = append(out, c)
		}
	}
	return string(out)
}

// Holds reports whether the value of a variable or a setting is itself the secret that its name speaks of.
func Holds(name, value string) bool {
	name = asVariable(name)
	switch {
	case !secretName(name), aboutASecret().MatchString(name), isSwitch().MatchString(value), isQuantity(name, value), notASecret().MatchString(value):
		return false
	case strings.HasPrefix(value, "/"):
		return isRandom(strings.ReplaceAll(value, "/", "")) && !strings.ContainsAny(value, "._- ")
	case hasAny(name, strings.HasSuffix, "_SIGNING_KEY", "GPG_KEY") && publicKey().MatchString(value):
		return false
	case strings.TrimLeft(name, "_") == "KEY": // Any table has keys.
		return isRandom(value)
	}
	return true
}

// unlikeAWord reports whether a text is more likely a password than a word of prose or code.
func unlikeAWord(text string) bool {
	mixed := strings.ContainsAny(text, "0123456789") && strings.ToLower(text) != strings.ToUpper(text)
	long := len(text) >= shortestRandom && !strings.ContainsAny(text, "*(") // It is no pattern.
	return !strings.ContainsAny(text, " \t") && !strings.HasPrefix(text, "--") && (long || (len(text) >= 6 && mixed))
}

const (
	shortestRandom = 16
	shortestToken  = 20
)

// wordsAndNumbers matches a name such as all2024prod01, in which each word has a vowel.
var wordsAndNumbers = lazy.Regexp(`^\d*(?:[A-Z]?(?:[aeiouy][a-z]{2,}|[a-z]+[aeiouy][a-z]+|[a-z]{2,}[aeiouy])\d*)+(?:[qv]\d+)?$`)

// isRandom reports whether a text has a part that a program made up, and not a person: a long run of letters and
// digits that has more digits than a year, or that changes between cases and digits more often than words do.
// Words with numbers between them are a person's.
func isRandom(text string) bool {
	if len(text) < shortestRandom {
		return false
	}
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r >= 0x80 || !isAlphanumeric(byte(r)) }) {
		digits, changes := 0, 0
		for i := range len(run) {
			if isDigit(run[i]) {
				digits++
			}
			if i > 0 && (isDigit(run[i]) != isDigit(run[i-1]) || (isUpper(run[i]) && isLower(run[i-1]))) {
				changes++
			}
		}
		isHex := strings.Trim(run, "0123456789abcdef") == ""
		if len(run) >= 12 && ((digits > 4 && changes > 0) || changes*4 >= len(run)) && (isHex || !wordsAndNumbers().MatchString(run)) {
			return true
		}
	}
	return false
}

func hasAny(text string, has func(text, part string) bool, parts ...string) bool {
	for _, part := range parts {
		if has(text, part) {
			return true
		}
	}
	return false
}

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isUpper(c) || isLower(c) || isDigit(c) }
