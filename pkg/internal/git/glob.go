package git

import (
	"slices"
	"strings"
)

// glob is a pattern as gitignore(5) describes it, with one part for each component of a path.
// It matches bytes, and not characters. A malformed pattern is nil, which matches nothing.
type glob []globPart

// globPart matches one name, or with anyDepth any number of them.
type globPart struct {
	sets     []byteSet
	anyDepth bool
}

// byteSet matches one byte, or with star any number of any.
type byteSet struct {
	// ranges holds the lowest and the highest byte of each range.
	ranges        string
	negated, star bool
}

func (s byteSet) has(c byte) bool {
	for i := 0; i < len(s.ranges); i += 2 {
		if s.ranges[i] <= c && c <= s.ranges[i+1] {
			return !s.negated
		}
	}
	return s.negated
}

var quoteGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace

func compileGlob(pattern string) glob {
	var g glob
	for more := true; more; {
		var part globPart
		for pattern != "" && pattern[0] != '/' && !strings.HasPrefix(pattern, `\/`) {
			set, rest, ok := cutByteSet(pattern)
			if !ok {
				return nil
			}
			part.sets = append(part.sets, set)
			pattern = rest
		}
		onlyStars := len(part.sets) > 1 && !slices.ContainsFunc(part.sets, func(s byteSet) bool { return !s.star })
		if onlyStars && !strings.HasPrefix(pattern, "/") { // Only **/ can stand for no name at all.
			g = append(g, part)
		}
		part.anyDepth = onlyStars
		g = append(g, part)
		_, pattern, more = strings.Cut(pattern, "/")
	}
	return g
}

func cutByteSet(pattern string) (set byteSet, rest string, ok bool) {
	switch pattern[0] {
	case '*':
		return byteSet{star: true}, pattern[1:], true
	case '?':
		return byteSet{negated: true}, pattern[1:], true
	case '[':
		return cutBrackets(pattern[1:])
	}
	c, rest := cutByte(pattern)
	return byteSet{ranges: c + c}, rest, c != ""
}

// cutByte returns the first byte, which may be escaped, or "" if there is none.
func cutByte(pattern string) (c, rest string) {
	pattern = strings.TrimPrefix(pattern, `\`)
	n := min(1, len(pattern))
	return pattern[:n], pattern[n:]
}

var namedSets = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// cutBrackets reads what follows an opening bracket.
func cutBrackets(pattern string) (set byteSet, rest string, ok bool) {
	if strings.HasPrefix(pattern, "!") || strings.HasPrefix(pattern, "^") {
		set.negated = true
		pattern = pattern[1:]
	}
	var ranges []byte
	for len(ranges) == 0 || !strings.HasPrefix(pattern, "]") {
		var first string
		if len(pattern) > 2 && pattern[:2] == "[:" {
			first, rest, _ = strings.Cut(pattern[2:], "]")
		}
		if name, isNamed := strings.CutSuffix(first, ":"); isNamed {
			if namedSets[name] == "" {
				return set, "", false
			}
			ranges = append(ranges, namedSets[name]...)
			pattern = rest
			continue
		}
		first, pattern = cutByte(pattern)
		last := first
		if len(pattern) > 1 && pattern[0] == '-' && pattern[1] != ']' {
			last, pattern = cutByte(pattern[1:])
		}
		if last == "" {
			return set, "", false
		}
		ranges = append(ranges, first[0], max(first[0], last[0]))
	}
	set.ranges = string(ranges)
	return set, pattern[1:], true
}

func (g glob) matchesAny(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return g.matches(strings.Split(path, "/")) })
}

func (g glob) matches(names []string) bool {
	return matchSequence(g, names, func(p globPart) bool { return p.anyDepth }, globPart.matches)
}

func (p globPart) matches(name string) bool {
	return matchSequence(p.sets, []byte(name), func(s byteSet) bool { return s.star }, byteSet.has)
}

// matchSequence matches a pattern in which a star stands for any run of elements.
// After a mismatch only the last star takes more, so no pattern takes exponential time.
func matchSequence[P, T any](pattern []P, text []T, isStar func(P) bool, matches func(P, T) bool) bool {
	p := 0
	star, starEnd := -1, 0
	for t := 0; t < len(text); {
		switch {
		case p < len(pattern) && isStar(pattern[p]):
			star, starEnd = p, t
			p++
		case p < len(pattern) && matches(pattern[p], text[t]):
			p++
			t++
		case star >= 0:
			starEnd++
			p, t = star+1, starEnd
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(e P) bool { return !isStar(e) })
}
