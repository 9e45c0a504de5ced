// Package fnmatch reads patterns for the name of a file. A pattern has * for
// any text, ? for one character, [a-z] for one of a class, {a,b} for a choice,
// and \ before a character that stands for itself. A leading dot is not special.
package fnmatch

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
)

const (
	// maxChoices bounds the patterns that the braces multiply out to.
	maxChoices = 256

	special       = `*?[]{}\`
	regexpSpecial = special + `.+()|^$`
	lower         = "abcdefghijklmnopqrstuvwxyz"
	upper         = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits        = "0123456789"
)

// Pattern is a parsed pattern.
type Pattern struct {
	// Regexp is the pattern as a POSIX extended regular expression, without anchors.
	Regexp  string
	choices []choice
}

// choice is one way through a pattern's braces.
type choice struct {
	// glob has the syntax of path.Match.
	glob string
	// longest is its longest run of plain text, and last the run at its end.
	longest, last string
}

// parsed holds the patterns of this process, which are few, by their text.
var parsed sync.Map

// Parse reads a pattern.
func Parse(text string) (*Pattern, error) {
	if p, known := parsed.Load(text); known {
		return p.(*Pattern), nil
	}
	p, err := (&parser{rest: text}).sequence(false)
	if err != nil {
		return nil, fmt.Errorf("the pattern %s %w", text, err)
	}
	parsed.Store(text, p)
	return p, nil
}

// Must is Parse for a pattern that is known to be valid.
func Must(text string) *Pattern {
	p, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return p
}

// Match reports whether the pattern matches all of a name.
func (p *Pattern) Match(name string) bool {
	return slices.ContainsFunc(p.choices, func(c choice) bool {
		if !strings.Contains(name, c.longest) {
			return false
		}
		matched, _ := path.Match(c.glob, name) // The parser writes only valid ones.
		return matched
	})
}

// MayMatchIn is a quick test. If it is false, the pattern matches no part of the text.
func (p *Pattern) MayMatchIn(text string) bool {
	return slices.ContainsFunc(p.choices, func(c choice) bool { return strings.Contains(text, c.longest) })
}

// Quote returns the pattern that matches only a text.
func Quote(text string) string { return escape(text, special) }

// QuoteRegexp returns the regular expression that matches only a text.
func QuoteRegexp(text string) string { return escape(text, regexpSpecial) }

func escape(text, chars string) string {
	var escaped strings.Builder
	for i := range len(text) {
		if strings.IndexByte(chars, text[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(text[i])
	}
	return escaped.String()
}

type parser struct{ rest string }

// take consumes a prefix, if the rest has it.
func (r *parser) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

// sequence reads to the end of the text, or of one choice in braces.
func (r *parser) sequence(inBraces bool) (*Pattern, error) {
	p := &Pattern{choices: []choice{{}}}
	for r.rest != "" && (!inBraces || (r.rest[0] != ',' && r.rest[0] != '}')) {
		next, err := r.element()
		if err != nil {
			return nil, err
		}
		var choices []choice
		for _, head := range p.choices {
			for _, tail := range next.choices {
				choices = append(choices, head.then(tail))
			}
			if len(choices) > maxChoices {
				return nil, fmt.Errorf("has more than %d choices", maxChoices)
			}
		}
		p = &Pattern{Regexp: p.Regexp + next.Regexp, choices: choices}
	}
	return p, nil
}

func (c choice) then(tail choice) choice {
	joined := choice{glob: c.glob + tail.glob, longest: c.longest, last: tail.last}
	if tail.glob == Quote(tail.last) { // It is all plain text.
		joined.last = c.last + tail.last
	}
	for _, run := range []string{tail.longest, joined.last} {
		if len(run) > len(joined.longest) {
			joined.longest = run
		}
	}
	return joined
}

func wildcard(glob, regexp string) *Pattern {
	return &Pattern{Regexp: regexp, choices: []choice{{glob: glob}}}
}

func (r *parser) element() (*Pattern, error) {
	switch {
	case r.take("*"):
		return wildcard("*", "[^/]*"), nil
	case r.take("?"):
		// A matcher that reads bytes sees several in a character outside ASCII.
		return wildcard("?", "([^/]|[^ -~]+)"), nil
	case r.take("["):
		return r.class()
	case r.take("{"):
		return r.braces()
	}
	r.take(`\`)
	if r.rest == "" {
		return nil, errors.New(`ends in a \`)
	}
	if r.rest[0] == '/' {
		return nil, errors.New("has a / in a name")
	}
	text := r.rest[:1]
	r.rest = r.rest[1:]
	return &Pattern{Regexp: QuoteRegexp(text), choices: []choice{{glob: Quote(text), longest: text, last: text}}}, nil
}

// class accepts only what means the same in every dialect of regular expressions.
func (r *parser) class() (*Pattern, error) {
	members, rest, closed := strings.Cut(r.rest, "]")
	if !closed || members == "" {
		return nil, errors.New("has a [ that is empty or not closed")
	}
	r.rest = rest
	for m := members; m != ""; m = m[1:] {
		inOrder := func(set string) bool {
			from := strings.IndexByte(set, m[0])
			return from >= 0 && from <= strings.IndexByte(set, m[2])
		}
		if len(m) > 2 && m[1] == '-' && slices.ContainsFunc([]string{lower, upper, digits}, inOrder) {
			m = m[2:]
		} else if m != "-" && strings.IndexByte(lower+upper+digits+"._~", m[0]) < 0 {
			return nil, errors.New("has a class with other members than letters, digits, their ranges, and ._~-")
		}
	}
	glob := members
	if others, dash := strings.CutSuffix(members, "-"); dash {
		glob = others + `\-`
	}
	return wildcard("["+glob+"]", "["+members+"]"), nil
}

func (r *parser) braces() (*Pattern, error) {
	var regexps []string
	var choices []choice
	for more := true; more; more = r.take(",") {
		p, err := r.sequence(true)
		if err != nil {
			return nil, err
		}
		regexps = append(regexps, p.Regexp)
		choices = append(choices, p.choices...)
	}
	if !r.take("}") {
		return nil, errors.New("has a { that is not closed")
	}
	return &Pattern{Regexp: "(" + strings.Join(regexps, "|") + ")", choices: choices}, nil
}
