// Package shellword writes text as words of a POSIX shell.
package shellword

import "strings"

// Quote puts s in single quotes, inside which every byte is literal.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Join makes a command line, quoting only the words that need it.
func Join(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%"
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = w
		if w == "" || strings.Trim(w, plain) != "" {
			quoted[i] = Quote(w)
		}
	}
	return strings.Join(quoted, " ")
}
