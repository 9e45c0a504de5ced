// Package mirror finds the URLs of the servers that a build tool's settings name, whatever their format.
package mirror

import (
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

var (
	// comment matches those of INI, TOML, YAML, Java's properties, Groovy, Kotlin and XML.
	comment = lazy.Regexp(`(?m)(?:^|\s)(?:(?:#|;|//).*|/\*(?s:.*?)(?:\*/|\z))|^\s*!.*|<!--(?s:.*?)(?:-->|\z)`)
	// address matches a URL, whose colons and slashes may be escaped. Its groups are the scheme, the host with its port, and the rest.
	address = lazy.Regexp(`(https?)\\?:(?:\\?/){2}(?:[^\s/"'<>]*@)?((?:\[[0-9A-Fa-f:]+\]|[\pL\pN._-]+)(?:\\?:\d+)?)([^\s"'<>,|;)\]]*)`)
	// otherUse matches the key of a URL that is no server to fetch from. A proxy would lead round the filter. Go's is a mirror.
	otherUse = lazy.Regexp(`(?i)(?:^|[^o]|[^g]o)proxy|^\s*https?\s*:|author|homepage|xmlns|schema|doctype`)
)

// URLs returns the scheme, host and port of each URL that is outside the comments. It leaves out any login and any path.
func URLs(settings string) (urls []string) {
	text := comment().ReplaceAllString(strings.TrimPrefix(settings, "\ufeff"), "\n")
	end, wanted := 0, true
	for _, at := range address().FindAllStringSubmatchIndex(text, -1) {
		// The URLs of a list share the key of the first.
		if key := lastWords(text[end:at[0]]); key != "" {
			wanted = !otherUse().MatchString(key)
		}
		end = at[1]
		scheme, host, rest := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
		if whole := rest == "" || strings.ContainsAny(rest[:1], `/\?`); wanted && whole {
			urls = append(urls, scheme+"://"+strings.ReplaceAll(host, `\`, ""))
		}
	}
	return urls
}

// lastWords returns the last line of a text that has a letter, or "".
func lastWords(text string) string {
	last := strings.LastIndexFunc(text, unicode.IsLetter)
	if last < 0 {
		return ""
	}
	return text[strings.LastIndexByte(text[:last], '\n')+1:]
}
