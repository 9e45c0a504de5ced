package mention

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// maxWords bounds the words that are taken from one text.
const maxWords = 5000

var (
	codeInMarkdown = lazy.Regexp("(?s)```.*?```|`[^`\n]*`")
	importedFile   = lazy.Regexp(`(?:^|[\s*_(])@((?:[^\s\\#]|\\ )+)`)

	upwardPath = lazy.Regexp(`(?:\.\./)+[\w-][\w.-]*(?:/[\w-][\w.-]*)*`)

	redirection = lazy.Regexp(`>[>|]?\s*(?:"[^"]*"|'[^']*'|[^\s;|&)"'])+`)
	quotedWord  = lazy.Regexp(`(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s"'` + "`" + `;|&<>()=,\\])+`)
	bareWord    = lazy.Regexp(`[^\s"'` + "`" + `;|&<>()=,\\]+`)
	quoting     = lazy.Regexp(`["']|\\(.)`)
)

// imports returns the files that a file of instructions takes in with @PATH.
func imports(markdown string) (found []Mention) {
	if !strings.Contains(markdown, "@") {
		return nil
	}
	for _, match := range importedFile().FindAllStringSubmatch(codeInMarkdown().ReplaceAllString(markdown, " "), maxWords) {
		found = append(found, Mention{Import, strings.TrimRight(strings.ReplaceAll(match[1], `\ `, " "), ".,;:!?)*_")})
	}
	return found
}

// frontMatter returns what the YAML at the top of a skill or a subagent mentions, such as its hooks.
func frontMatter(markdown string) []Mention {
	rest, begins := strings.CutPrefix(markdown, "---")
	header, _, ends := strings.Cut(rest, "\n---")
	var table map[string]any
	if !begins || !ends || !strings.Contains(header, "command") || yaml.Unmarshal([]byte(header), &table) != nil {
		return nil
	}
	return In(".json", agent.EncodeJSON(table))
}

// HasWord reports whether a text has a file's name, and not only as a part of a longer name.
func HasWord(text, name string) bool { return hasBetween(text, name, endsName, endsName) }

// HasPathPart reports whether a text has a name as a part of a path, or in quotes. A word of prose or of a #! line is neither.
func HasPathPart(text, name string) bool {
	delimits := func(r rune) bool { return strings.ContainsRune("/\"'`", r) }
	if strings.Contains(name, ".") {
		return hasBetween(text, name, delimits, endsName)
	}
	return hasBetween(text, name, delimits, delimits)
}

func endsName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

// hasBetween takes tests for the characters before and after a name.
func hasBetween(text, name string, opens, closes func(rune) bool) bool {
	for before, after, found := strings.Cut(text, name); found && name != ""; before, after, found = strings.Cut(after, name) {
		last, _ := utf8.DecodeLastRuneInString(before)
		first, _ := utf8.DecodeRuneInString(after)
		if opens(last) && closes(first) {
			return true
		}
	}
	return false
}

// Upward returns the relative paths in a text that begin with "..", up to any wildcard.
func Upward(text string) []string { return upwardPath().FindAllString(text, maxWords) }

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
