package git

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// The kinds of named section in which a change can be saved.
const (
	branch    = "branch"
	remote    = "remote"
	submodule = "submodule"
)

// Filter decides which changes to one config file are harmless outside the sandbox. It is not safe for concurrent use.
type Filter struct {
	// Path is the real path of a repository's config or config.worktree.
	Path string
	// New is true if the session has made the repository. What git init and git clone
	// write is then harmless too, and no branch or remote is the user's.
	New bool
	// Trusted reports whether an absolute path is out of the session's reach. A
	// push to a local repository runs that repository's hooks. If it is nil, no path is trusted.
	Trusted func(path string) bool

	// user, unless it is nil, has the other config files that say where pushes go.
	user *User
	// origins has false for each branch that was there at first, and true for each section that the session has added.
	// If it is nil, all are the user's.
	origins map[section]bool
}

// Filter returns the filter for a config of one of the user's repositories. It takes the
// branches that are there now for the user's, so call it before the session can write there, and keep it.
func (u User) Filter(path string, trusted func(path string) bool) Filter {
	f := Filter{Path: path, Trusted: trusted, user: &u, origins: map[section]bool{}}
	for _, name := range f.repository().Refs().branches() {
		f.origins[section{branch, name, true}] = false
	}
	return f
}

func (f Filter) repository() Repository {
	dir := filepath.Dir(f.Path)
	return Repository{GitDir: dir, CommonDir: commonDir(dir)}
}

// others returns what the system's config and the user's own set for the repository.
func (f Filter) others() settings {
	if f.user == nil {
		return nil
	}
	holds := func(condition, file string) bool { return f.user.holds(condition, file, f.repository(), nil) }
	return load(f.user.Home, f.user.configFiles(Repository{}), holds).values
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
	scpURL = lazy.Regexp(`^` + userPattern + hostPattern + `:/?[\pL\pN_.~]` + pathPattern + `$`)
	// location is any path, or a URL that git opens with no helper but its own.
	location     = lazy.Regexp(`^(?:(?:(?:file|https?)://|\.{0,2}/).*|[^-:][^:]*)$`)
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

// pattern returns the name under which the table would list a key.
func (f Filter) pattern(k key) string {
	switch {
	case !k.named:
		return k.String()
	case k.ordinary():
		return k.kind + ".<name>." + k.variable
	case printable(k.name) && (f.ordinaryURL(k.name) || f.New):
		return k.kind + ".<url>." + k.variable
	}
	return ""
}

// harmless reports whether a key can change from one list of values to another.
func (m *merge) harmless(k key, from, to []value) bool {
	if isStandIn(k, to) {
		return true
	}
	entry := table.Find("git", table.InGit, filepath.Base(m.Path))
	allowed, listed := entry.HarmlessIfNew[m.pattern(k)]
	if !listed || !m.New {
		allowed, listed = entry.Harmless[m.pattern(k)]
	}
	return listed && !slices.ContainsFunc(to, func(v value) bool {
		return !slices.Contains(from, v) && (v.bare || !printable(v.text) || !m.includes(allowed, v.text))
	})
}

// includes gives the table's kinds their meaning.
func (m *merge) includes(allowed table.Values, text string) bool {
	switch allowed.Kind {
	case table.Anything:
		return true
	case table.Boolean:
		return slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "1", "0"}, text)
	case "ref":
		return refName().MatchString(text)
	case "object-filter":
		return objectFilter().MatchString(text)
	case "fetch-refspec":
		return fetchSpec().MatchString(text)
	case "push-refspec":
		return pushSpec().MatchString(text)
	case "url":
		return m.ordinaryURL(text)
	case "location":
		return m.ordinaryURL(text) || location().MatchString(text)
	case "remote":
		return m.isSavedRemote(text)
	case "remote-or-url":
		return text == "." || m.isSavedRemote(text) || m.ordinaryURL(text)
	case "work-tree":
		return m.isOwnWorkTree(text)
	}
	return slices.Contains(allowed.OneOf, text)
}

// isSavedRemote wants a URL for the remote, because git takes the name of an unknown one for a path.
func (m *merge) isSavedRemote(name string) bool {
	return remoteName().MatchString(name) && m.saved[urlKey(name)] != nil
}

// isOwnWorkTree reports whether the file is a submodule's, and a directory's .git leads back to it.
func (m *merge) isOwnWorkTree(path string) bool {
	dir := filepath.Dir(m.Path)
	root := safefile.Resolve(dir, path)
	return filepath.Base(dir) != DotGit && strings.Contains(dir, "/modules/") && root == absolute(dir, path) && follow(filepath.Join(root, DotGit)) == dir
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

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}
