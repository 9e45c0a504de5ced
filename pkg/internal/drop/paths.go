package drop

import (
	"net/url"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

const blanks = " \t\r\n"

// boundary matches a line's end, or the spaces before the next path. It also matches an escaped character, which is no boundary.
var boundary = lazy.Regexp(`\\.|[\r\n]| ['"]?(?:/|file://)`)

// split cuts a paste into parts that may each be one path, with blanks around it. Joined, they are the paste.
func split(text string) (parts []string) {
	start := 0
	for _, match := range boundary().FindAllStringIndex(text, -1) {
		if text[match[0]] != '\\' {
			parts = append(parts, text[start:match[0]+1])
			start = match[0] + 1
		}
	}
	return append(parts, text[start:])
}

// readings returns the absolute paths that a word may stand for. Terminals send a URL, a word of the shell, or the bare path.
func readings(word string) (paths []string) {
	unquoted := unquote(word)
	if u, err := url.Parse(unquoted); err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") {
		unquoted = u.Path
	}
	for _, path := range []string{unquoted, word} {
		if strings.HasPrefix(path, "/") {
			paths = append(paths, path)
		}
	}
	return paths
}

// unquote takes the quotes and backslashes out of a word of the shell.
func unquote(word string) string {
	var text []byte
	var quote byte
	for i := 0; i < len(word); i++ {
		switch c := word[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(word):
			i++
			text = append(text, word[i])
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			text = append(text, c)
		}
	}
	return string(text)
}

// escape writes a path as a Mac's terminal does, which is the form that every agent reads.
func escape(path string) string {
	return needsEscape().ReplaceAllString(path, `\$0`)
}

var needsEscape = lazy.Regexp(`[^\w/.\x{80}-\x{10ffff}-]`)
