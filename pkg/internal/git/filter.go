package git

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// The kinds of named section in which a change can be saved.
const (
	branch    = "branch"
	remote    = "remote"
	submodule = "submodule"
)

// Filter decides which values are harmless outside the sandbox.
type Filter struct {
	// Trusted reports whether an absolute path is out of the session's reach. A
	// push to a local repository runs that repository's hooks. If it is nil, no path is trusted.
	Trusted func(path string) bool
}

const (
	// userPattern has no password. %40 is the @ in a name that is an email address.
	userPattern = `(?:\w(?:[\w.+-]|%40)*@)?`
	hostPattern = `(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])`
	// pathPattern has no query, which may hold a token, and no escape but that of a space.
	pathPattern = `(?:[\pL\pN_.~/+@=,-]|%20)*`
	refPattern  = `[\pL\pN_*@][^\s:\\^~?\[]*`
)

var (
	networkURL = lazy.Regexp(`^(?:git://|(?:https?|ssh)://` + userPattern + `)` + hostPattern + `(?::\d+)?(?:/` + pathPattern + `)?$`)
	// scpURL cannot match NAME::ADDRESS or NAME://ADDRESS, which run a remote helper.
	scpURL       = lazy.Regexp(`^` + userPattern + hostPattern + `:/?[\pL\pN_.~]` + pathPattern + `$`)
	remoteName   = lazy.Regexp(`^[\pL\pN_][\pL\pN_.-]*(?:/[\pL\pN_][\pL\pN_.-]*)*$`)
	refName      = lazy.Regexp(`^` + refPattern + `$`)
	objectFilter = lazy.Regexp(`^[a-z][\w:=+%/.-]*$`)
	// fetchSpec cannot overwrite a local branch, and pushSpec can neither force nor delete.
	fetchSpec = lazy.Regexp(`^(?:\^` + refPattern + `|\+?` + refPattern + `(?::refs/(?:remotes|tags|notes)/` + refPattern + `)?)$`)
	pushSpec  = lazy.Regexp(`^` + refPattern + `(?::` + refPattern + `)?$`)
)

// ordinary reports whether a section is that of a branch, a remote or a submodule with a plain name.
func (s section) ordinary() bool {
	if !s.named || s.name == "" || !printable(s.name) || strings.HasPrefix(s.name, "-") {
		return false
	}
	switch s.kind {
	case branch:
		return true
	case remote:
		return remoteName().MatchString(s.name)
	case submodule:
		return filepath.IsLocal(s.name) && !strings.Contains(s.name, "..")
	}
	return false
}

// pattern returns the name under which savedKeys would list a key.
func (f Filter) pattern(k key) string {
	switch {
	case !k.named:
		return k.String()
	case k.ordinary():
		return k.kind + ".<name>." + k.variable
	case printable(k.name) && f.ordinaryURL(k.name):
		return k.kind + ".<url>." + k.variable
	}
	return ""
}

// harmless reports whether a key can change from one list of values to another.
func (m *merge) harmless(k key, from, to []value) bool {
	if standIn[k] != nil && slices.Equal(to, standIn[k]) {
		return true
	}
	test := savedKeys[m.pattern(k)]
	return test != nil && !slices.ContainsFunc(to, func(v value) bool {
		return !slices.Contains(from, v) && (v.bare || !printable(v.text) || !test(m, v.text))
	})
}

// valueTest reports whether a key may get a value in a merge.
type valueTest func(m *merge, text string) bool

func oneOf(texts ...string) valueTest {
	return func(_ *merge, text string) bool { return slices.Contains(texts, text) }
}

func matching(pattern func() *regexp.Regexp) valueTest {
	return func(_ *merge, text string) bool { return pattern().MatchString(text) }
}

var boolean = oneOf("true", "false", "yes", "no", "on", "off", "1", "0")

func anyText(*merge, string) bool { return true }

func address(m *merge, url string) bool { return m.ordinaryURL(url) }

// savedRemote wants a URL for the remote, because git takes the name of an unknown one for a path.
func savedRemote(m *merge, name string) bool {
	return remoteName().MatchString(name) && m.saved[urlKey(name)] != nil
}

func savedRemoteOrDot(m *merge, name string) bool { return name == "." || savedRemote(m, name) }

func (f Filter) ordinaryURL(url string) bool {
	if networkURL().MatchString(url) || scpURL().MatchString(url) {
		return true
	}
	path := strings.TrimSuffix(strings.TrimPrefix(url, "file://"), "/")
	// Git decodes percent escapes in a URL, and reads brackets as those of a host.
	plain := filepath.IsAbs(path) && filepath.Clean(path) == path && !strings.ContainsAny(path, "%[")
	return plain && f.Trusted != nil && f.Trusted(path)
}

func urlKey(name string) key { return key{section{remote, name, true}, "url"} }

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}
