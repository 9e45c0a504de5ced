package git

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// The kinds of section in which a change can be saved.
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
	userPattern = `(?:\w[\w.-]*@)?`
	hostPattern = `(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])`
	// pathPattern has no query, which may hold a token, and no escape but that of a space.
	pathPattern = `(?:[\pL\pN_.~/+@=,-]|%20)*`
	refPattern  = `[\pL\pN_*@][^\s:\\^~?\[]*`
)

var (
	networkURL = lazy.Regexp(`^(?:(?:https?|git)://|ssh://` + userPattern + `)` + hostPattern + `(?::\d+)?(?:/` + pathPattern + `)?$`)
	// scpURL cannot match NAME::ADDRESS or NAME://ADDRESS, which run a remote helper.
	scpURL     = lazy.Regexp(`^` + userPattern + hostPattern + `:/?[\pL\pN_.~]` + pathPattern + `$`)
	remoteName = lazy.Regexp(`^[\pL\pN_][\pL\pN_.-]*(?:/[\pL\pN_][\pL\pN_.-]*)*$`)
	refName    = lazy.Regexp(`^` + refPattern + `$`)
	// fetchSpec cannot overwrite a local branch, and pushSpec can neither force nor delete.
	fetchSpec = lazy.Regexp(`^(?:\^` + refPattern + `|\+?` + refPattern + `(?::refs/(?:remotes|tags|notes)/` + refPattern + `)?)$`)
	pushSpec  = lazy.Regexp(`^` + refPattern + `(?::` + refPattern + `)?$`)
)

// ordinary reports whether changes in a section can be saved at all.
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

// check returns the test for a key's values, or nil if the key is never saved.
// Git takes the name of an unknown remote for a path, so a remote must have a URL in saved.
func (f Filter) check(k key, saved settings) func(string) bool {
	known := func(name string) bool { return remoteName().MatchString(name) && saved[urlKey(name)] != nil }
	switch k {
	case key{section{kind: remote}, "pushdefault"}:
		return known
	case key{section{kind: "lfs"}, "repositoryformatversion"}:
		return oneOf("0")
	}
	if !k.ordinary() {
		return nil
	}
	switch k.kind + "." + k.variable {
	case "branch.remote", "branch.pushremote":
		return func(name string) bool { return name == "." || known(name) }
	case "branch.merge", "branch.vscode-merge-base", "branch.gh-merge-base", "submodule.branch", "remote.gh-resolved":
		return refName().MatchString
	case "branch.rebase":
		return oneOf("true", "false", "merges")
	case "remote.url", "remote.pushurl", "submodule.url":
		return f.ordinaryURL
	case "remote.fetch":
		return fetchSpec().MatchString
	case "remote.push":
		return pushSpec().MatchString
	case "remote.tagopt":
		return oneOf("--tags", "--no-tags")
	case "remote.prune", "submodule.active":
		return oneOf("true", "false")
	case "submodule.update":
		return oneOf("checkout", "rebase", "merge", "none")
	}
	return nil
}

// harmless reports whether a key can change from one list of values to another.
func (f Filter) harmless(k key, from, to []value, saved settings) bool {
	check := f.check(k, saved)
	if check == nil {
		return false
	}
	return !slices.ContainsFunc(to, func(v value) bool {
		return !slices.Contains(from, v) && (v.bare || !printable(v.text) || !check(v.text))
	})
}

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

func oneOf(texts ...string) func(string) bool {
	return func(text string) bool { return slices.Contains(texts, text) }
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}
