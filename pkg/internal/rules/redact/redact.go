// Package redact recognises secrets, and takes them out of a text or a variable.
//
// It parses no format. It finds the values that are secret by what they are, or by the name that they are
// given, and keeps each other byte. A file therefore still parses, and keeps its settings and comments.
package redact

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Syntax says how much of a text is code.
type Syntax string

// The syntaxes.
const (
	// Data is a file of settings, such as INI, TOML, YAML, JSON or XML. A value needs no quotes.
	Data Syntax = ""
	// Shell is a script for sh, bash, zsh or fish.
	Shell Syntax = "shell"
	// Code is a program in which only a string can be a secret.
	Code Syntax = "code"
)

// Withheld stands where a secret was, if its mere absence would change the meaning.
const Withheld = "nd7_withheld"

// shortest is the length below which a known value may be part of some other value.
const shortest = 8

// Redactor takes the secrets out of texts. The zero value knows them only by their shapes and names.
type Redactor struct {
	// Values are known to be secrets, under any name.
	Values []string
	// Placeholders has what takes the place of each secret that the proxy serves.
	Placeholders map[string]string
	// Marks puts Withheld in the place of each secret, for a text that only people read.
	Marks bool
	// Lacks reports whether the session lacks a variable. If it is nil, the session has them all.
	Lacks func(variable string) bool
}

// cut is a part of a text, and what takes its place.
type cut struct {
	start, end int
	with       string
}

// Text returns a text without its secrets.
func (r Redactor) Text(syntax Syntax, data []byte) []byte {
	s := &search{Redactor: r, syntax: syntax, text: r.withPlaceholders(string(data))}
	// A setting that loses its whole value is left empty, so its tool sends no false login. That cut therefore comes first.
	s.findWords()
	s.findKeys()
	s.findURLs()
	s.findValues()
	if !r.Marks {
		s.disableVariables()
	}
	return []byte(s.result())
}

// URLs returns a text without the secrets in its URLs.
func URLs(text string) string {
	s := &search{text: text}
	s.findURLs()
	return s.result()
}

func (r Redactor) withPlaceholders(text string) string {
	if len(r.Placeholders) == 0 {
		return text
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(r.Placeholders), longestFirst) {
		if len(value) >= shortest {
			pairs = append(pairs, value, r.Placeholders[value])
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (r Redactor) lacks(variable string) bool { return r.Lacks != nil && r.Lacks(variable) }

// search is the state of one call of Text.
type search struct {
	Redactor
	syntax Syntax
	text   string
	cuts   []cut
	// variables are the words of a shell script that may be given a value.
	variables []cut
}

// cut removes a part of the text, unless the secret at its end has become a placeholder.
func (s *search) cut(start, end int, with string) {
	secret := strings.TrimRight(s.text[start:end], `@"'`)
	for _, placeholder := range s.Placeholders {
		if strings.HasSuffix(secret, placeholder) {
			return
		}
	}
	if s.Marks {
		with = cmp.Or(with, Withheld)
	}
	s.cuts = append(s.cuts, cut{start, end, with})
}

func (s *search) sortCuts() {
	slices.SortStableFunc(s.cuts, func(a, b cut) int { return cmp.Or(a.start-b.start, b.end-a.end) })
}

// result applies the cuts. Of those that overlap, the first says what takes their place.
func (s *search) result() string {
	s.sortCuts()
	var out strings.Builder
	at := 0
	for _, c := range s.cuts {
		if c.start >= at {
			out.WriteString(s.text[at:c.start])
			out.WriteString(c.with)
		}
		at = max(at, c.end)
	}
	return out.String() + s.text[at:]
}

// each calls a function with each position of a part in the text. That returns where to go on.
func (s *search) each(part string, found func(at int) (next int)) {
	for from := 0; from < len(s.text); {
		i := strings.Index(s.text[from:], part)
		if i < 0 {
			return
		}
		from = max(found(from+i), from+i+1)
	}
}

// findValues cuts the known values. One that could be a word counts only where it is a whole word.
func (s *search) findValues() {
	for _, value := range s.Values {
		if len(value) < shortest {
			continue
		}
		s.each(value, func(start int) int {
			end := start + len(value)
			inWord := (start > 0 && isAlphanumeric(s.text[start-1])) || (end < len(s.text) && isAlphanumeric(s.text[end]))
			if !inWord || unlikeAWord(value) {
				s.cut(start, end, Withheld)
			}
			return end
		})
	}
}

// findKeys cuts the private keys.
func (s *search) findKeys() {
	if strings.Contains(s.text, "PRIVATE KEY") {
		for _, at := range privateKey().FindAllStringIndex(s.text, -1) {
			s.cut(at[0], at[1], "")
		}
	}
}

// disableVariables renames each variable that a script would set to what is left of a secret. A login
// shell then leaves it as the session has it: absent, kept by the user, or with a placeholder.
// A registry that the session lacks keeps its name, or its tool would turn to the public one.
func (s *search) disableVariables() {
	s.sortCuts()
	cuts := s.cuts
	for _, word := range s.variables {
		i, _ := slices.BinarySearchFunc(cuts, word.end, func(c cut, start int) int { return c.start - start })
		if i == len(cuts) || strings.Contains(s.text[word.end:cuts[i].start], "\n") {
			continue
		}
		name := s.text[word.start:word.end]
		a, ok := s.assignment(name, word.start, word.end)
		if ok && a.variable && cuts[i].start < a.end && (!s.lacks(name) || !namesAService(name, s.text[a.start:a.end])) {
			s.cuts = append(s.cuts, cut{word.start, word.start, Withheld + "_"})
		}
	}
}
