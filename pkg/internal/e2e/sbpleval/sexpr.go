package sbpleval

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxDepth bounds the reader's recursion. No accepted form comes near it.
const maxDepth = 32

type nodeKind int

const (
	listNode nodeKind = iota
	symbolNode
	stringNode
	regexNode
)

// A node is an s-expression and its span in the text.
type node struct {
	kind       nodeKind
	text       string // of an atom, unescaped
	items      []node // of a list
	start, end int
}

// head returns the symbol that opens a list, or "" if there is none.
func (n node) head() string {
	if len(n.items) == 0 || n.items[0].kind != symbolNode {
		return ""
	}
	return n.items[0].text
}

// hasArgs reports whether exactly these kinds follow the head of a list.
func (n node) hasArgs(kinds ...nodeKind) bool {
	if len(n.items) != len(kinds)+1 {
		return false
	}
	for i, kind := range kinds {
		if n.items[i+1].kind != kind {
			return false
		}
	}
	return true
}

func errorAt(offset int, format string, args ...any) error {
	return fmt.Errorf("sbpl: byte %d: %w", offset, fmt.Errorf(format, args...))
}

type reader struct {
	text string
	pos  int
}

// readAll returns the top-level expressions of text.
func readAll(text string) ([]node, error) {
	if !utf8.ValidString(text) {
		return nil, errorAt(0, "the profile is not valid UTF-8")
	}
	// Seatbelt takes a C string, and would drop everything after a NUL.
	if i := strings.IndexByte(text, 0); i >= 0 {
		return nil, errorAt(i, "NUL byte")
	}
	r := reader{text: text}
	var nodes []node
	for r.more() {
		n, err := r.read(0)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// more skips space and comments, and reports whether any text is left.
func (r *reader) more() bool {
	for inComment := false; r.pos < len(r.text); r.pos++ {
		switch c := r.text[r.pos]; {
		case c == '\n':
			inComment = false
		case c == ';':
			inComment = true
		case !inComment && c != ' ' && c != '\t' && c != '\r':
			return true
		}
	}
	return false
}

func (r *reader) read(depth int) (node, error) {
	switch rest := r.text[r.pos:]; {
	case rest[0] == '(':
		return r.list(depth)
	case rest[0] == ')':
		return node{}, errorAt(r.pos, "unexpected )")
	case rest[0] == '"':
		return r.quoted(stringNode, `"`)
	case strings.HasPrefix(rest, `#"`):
		return r.quoted(regexNode, `#"`)
	}
	return r.symbol(), nil
}

func (r *reader) list(depth int) (node, error) {
	n := node{kind: listNode, start: r.pos}
	if depth == maxDepth {
		return node{}, errorAt(n.start, "lists nest too deeply")
	}
	for r.pos++; r.more(); {
		if r.text[r.pos] == ')' {
			r.pos++
			n.end = r.pos
			return n, nil
		}
		item, err := r.read(depth + 1)
		if err != nil {
			return node{}, err
		}
		n.items = append(n.items, item)
	}
	return node{}, errorAt(n.start, "unclosed (")
}

// quoted reads a string or a raw regex. A regex has no escapes, so its first
// quote ends it.
func (r *reader) quoted(kind nodeKind, opening string) (node, error) {
	start := r.pos
	r.pos += len(opening)
	var b strings.Builder
	for escaped := false; r.pos < len(r.text); {
		at := r.pos
		c, size := utf8.DecodeRuneInString(r.text[at:])
		r.pos += size
		switch {
		case unicode.IsControl(c):
			return node{}, errorAt(at, "control character %U in a string", c)
		case escaped && c != '\\' && c != '"':
			return node{}, errorAt(at, `unknown escape \%c`, c)
		case !escaped && c == '"':
			return node{kind: kind, text: b.String(), start: start, end: r.pos}, nil
		case !escaped && c == '\\' && kind == stringNode:
			escaped = true
		default:
			b.WriteRune(c)
			escaped = false
		}
	}
	return node{}, errorAt(start, "unclosed string")
}

func (r *reader) symbol() node {
	start := r.pos
	for r.pos < len(r.text) && strings.IndexByte(" \t\r\n();\"", r.text[r.pos]) < 0 {
		r.pos++
	}
	return node{kind: symbolNode, text: r.text[start:r.pos], start: start, end: r.pos}
}
