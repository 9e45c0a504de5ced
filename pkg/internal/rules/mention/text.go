package mention

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// maxWords bounds the words that are taken from one text.
const maxWords = 5000

var (
	codeInMarkdown = lazy.Regexp("(?s)```.*?```|`[^`\n]*`")
	importedFile   = lazy.Regexp(`(?:^|\s)@((?:[^\s\\#]|\\ )+)`)

	redirection = lazy.Regexp(`>[>|]?\s*(?:"[^"]*"|'[^']*'|[^\s;|&)"'])+`)
	quotedWord  = lazy.Regexp(`(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s"'` + "`" + `;|&<>()=,\\])+`)
	bareWord    = lazy.Regexp(`[^\s"'` + "`" + `;|&<>()=,\\]+`)
	quoting     = lazy.Regexp(`["']|\\(.)`)
)

// imports returns the files that a file of instructions takes in with @PATH.
func imports(markdown string) (found []Mention) {
	for _, match := range importedFile().FindAllStringSubmatch(codeInMarkdown().ReplaceAllString(markdown, " "), maxWords) {
		found = append(found, Mention{Import, strings.ReplaceAll(match[1], `\ `, " ")})
	}
	return found
}

// Words returns, sorted, each part of a command that may be a path: all of it, each word, and each word inside quotes.
// It leaves out a file that the command only writes.
func Words(command string) []string {
	words := []string{command}
	command = redirection().ReplaceAllString(command, " ")
	for _, word := range quotedWord().FindAllString(command, maxWords) {
		words = append(words, quoting().ReplaceAllString(word, "$1"))
	}
	words = append(words, bareWord().FindAllString(command, maxWords)...)
	slices.Sort(words)
	return slices.Compact(words)
}
