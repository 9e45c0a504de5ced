package git

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Remote is one URL of one of a repository's remotes, as its config has it.
type Remote struct{ CommonDir, Name, URL string }

// Remotes returns those in the repository's own config, and none that it includes.
func (r Repository) Remotes() []Remote {
	if r.CommonDir == "" {
		return nil
	}
	return r.format().remotes(r.CommonDir)
}

func (s settings) remotes(commonDir string) (found []Remote) {
	for k, values := range s {
		for _, v := range values {
			if k.kind == remote && (k.variable == "url" || k.variable == "pushurl") {
				found = append(found, Remote{commonDir, k.name, v.text})
			}
		}
	}
	return found
}

// AddedRemotes returns those that a change gives a config file, apart from paths. Both versions must parse.
func AddedRemotes(config string, before, after []byte) []Remote {
	var remotes [2][]Remote
	for i, data := range [][]byte{before, after} {
		if f, err := parseConfig(data); err == nil {
			remotes[i] = f.values.remotes(commonDir(filepath.Dir(config)))
		}
	}
	return slices.DeleteFunc(remotes[1], func(r Remote) bool { return filepath.IsAbs(r.URL) || slices.Contains(remotes[0], r) })
}

// URL is that of a repository on another machine.
type URL struct {
	// Prefix is all that comes before the path.
	Prefix, Host, Path string
	SSH                bool
}

const urlHost = `(?:[^/@]*@)?(\[[0-9A-Fa-f:.]+\]|[^/@:\[\]]+)`

var (
	urlParts = lazy.Regexp(`^(([a-z+]+)://` + urlHost + `(?::\d*)?(?:/|$))(.*)$`)
	scpParts = lazy.Regexp(`^(()` + urlHost + `:/?)((?:[^/].*)?)$`)
)

// ParseURL reads a URL with a scheme, or one of the form [USER@]HOST:PATH. Its host is in lower case.
func ParseURL(text string) (URL, bool) {
	m := urlParts().FindStringSubmatch(text)
	if m == nil {
		m = scpParts().FindStringSubmatch(text)
	}
	if m == nil {
		return URL{}, false
	}
	return URL{Prefix: m[1], Host: strings.ToLower(strings.Trim(m[3], "[]")), Path: m[4], SSH: m[2] == "" || strings.Contains(m[2], "ssh")}, true
}

// rewrite is one value of url.BASE.insteadOf or url.BASE.pushInsteadOf.
type rewrite struct{ base, variable, prefix string }

const insteadOf = "insteadof"

// Rewrites are the rules by which git changes the start of a URL.
type Rewrites []rewrite

// Rewrites returns those that hold in a repository.
func (u User) Rewrites(r Repository) (all Rewrites) {
	for k, values := range u.Config(r).values {
		for _, v := range values {
			if k.kind == "url" && strings.HasSuffix(k.variable, insteadOf) {
				all = append(all, rewrite{k.name, k.variable, v.text})
			}
		}
	}
	slices.SortFunc(all, func(a, b rewrite) int { return cmp.Or(len(b.prefix)-len(a.prefix), strings.Compare(a.base, b.base)) })
	return all
}

// Apply returns the URL from which git fetches.
func (all Rewrites) Apply(url string) string {
	for _, r := range all {
		if rest, ok := strings.CutPrefix(url, r.prefix); ok && r.variable == insteadOf {
			return r.base + rest
		}
	}
	return url
}

// nameCharacters are those with which a repository's path is likely to go on.
const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.~/"

// OverHTTPS returns a config that sends what would go to some hosts by ssh over HTTPS. sites has the HTTPS server of each host.
func (all Rewrites) OverHTTPS(sites map[string]string, remotes []Remote) string {
	var prefixes []string
	for _, host := range slices.Sorted(maps.Keys(sites)) {
		for _, form := range []string{"git@HOST:", "git@HOST:/", "ssh://git@HOST/", "ssh://git@HOST:22/", "ssh://git@HOST:443/", "git+ssh://git@HOST/"} {
			prefixes = append(prefixes, strings.Replace(form, "HOST", host, 1))
		}
	}
	for _, r := range remotes { // They may have another user or port.
		if u, ok := ParseURL(r.URL); ok && !slices.Contains(prefixes, u.Prefix) {
			prefixes = append(prefixes, u.Prefix)
		}
	}
	var config strings.Builder
	add := func(r rewrite) {
		if u, ok := ParseURL(r.base); ok && u.SSH && sites[u.Host] != "" && !hasPassword(r.prefix) {
			config.WriteString(formatHeader(section{"url", "https://" + sites[u.Host] + "/" + u.Path, true}) + formatValue(r.variable, value{text: r.prefix}))
		}
	}
	for _, prefix := range prefixes {
		add(rewrite{prefix, insteadOf, prefix})
	}
	// Git rewrites a URL only once, by the first of the longest prefixes. Only longer ones can therefore outrank a rule of the user's that leads to ssh.
	for _, r := range all {
		for _, next := range nameCharacters {
			add(rewrite{r.base + string(next), r.variable, r.prefix + string(next)})
		}
	}
	return config.String()
}

func hasPassword(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	login, _, hasLogin := strings.Cut(rest, "@")
	return hasLogin && (strings.Contains(login, ":") || strings.HasPrefix(url, "http"))
}
