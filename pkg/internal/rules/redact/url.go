package redact

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

var (
	hostAndPort = lazy.Regexp(`^([^:\[]*|\[[^\]]*\])(:(\d+|\$\{?\w+\}?))?$`)
	// urlPart matches a name in a path, or a parameter with its name.
	urlPart = lazy.Regexp(`/([\w+=~%-]+)|[?&;#]([\w.-]+)=([^&;#,)\\]+)`)
	// hostsWithIDs have commits, gists or projects in their paths, and never a token.
	hostsWithIDs = []string{".github.com", ".githubusercontent.com", ".overleaf.com", ".dev.azure.com", ".visualstudio.com"}
)

// findURLs cuts each URL's login, and the tokens in its path and query.
func (s *search) findURLs() {
	s.each("://", func(at int) int {
		start := at + len("://")
		url := s.text[start : start+urlLength(s.text[start:])]
		login := loginLength(url)
		if login > 0 && s.secretLogin(url[:login-1]) {
			s.cut(start, start+login, "")
		}
		s.findInPath(start+login, url[login:])
		return start + len(url)
	})
}

// urlLength takes what follows the scheme. An apostrophe can be part of a password.
func urlLength(text string) int {
	for i := range len(text) {
		closes := text[i] == '\'' && (i+1 == len(text) || !isAlphanumeric(text[i+1]))
		if closes || text[i] <= ' ' || strings.IndexByte("\"<>`", text[i]) >= 0 || strings.HasPrefix(text[i:], "://") {
			return i
		}
	}
	return len(text)
}

// loginLength includes the @. One in the path does not count.
func loginLength(url string) int {
	authority, _, _ := strings.Cut(url, "/")
	// What is not a host is the start of a password with a slash in it.
	if strings.Contains(url, "@") && !strings.Contains(authority, "@") && !hostAndPort().MatchString(authority) {
		authority = url
	}
	return strings.LastIndexByte(authority, '@') + 1
}

// secretLogin is false of a user's name, and of a reference to a password.
func (s *search) secretLogin(login string) bool {
	user, password, _ := strings.Cut(login, ":")
	return isRandom(user) || isToken(user) || s.dangles(password) || (password != "" && !s.refers(password))
}

func (s *search) findInPath(start int, url string) {
	host, _, _ := strings.Cut(url, "/")
	hasIDs := hasAny("."+host, strings.HasSuffix, hostsWithIDs...)
	for _, m := range urlPart().FindAllStringSubmatchIndex(url, -1) {
		if from, to := m[2], m[3]; from >= 0 {
			if !hasIDs && isRandom(url[from:to]) && !strings.HasPrefix(url[to:], ".") {
				s.cut(start+from, start+to, Withheld)
			}
			continue
		}
		name, value := url[m[4]:m[5]], url[m[6]:m[7]]
		if (isRandom(value) || Holds(name, value) || name == "key") && !s.refers(value) {
			s.cut(start+m[6], start+m[7], Withheld)
		}
	}
}
