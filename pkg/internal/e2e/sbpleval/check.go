package sbpleval

import (
	"slices"
	"strings"
)

// classes lists the prefixes that have a class. An operation is in at most one.
var classes = []string{"file-read", "file-write", "process-info"}

// Check returns the profile's verdict on r.
//
// Rules that name the operation come first, wherever they stand, then rules on
// its class, then the default. Within each of the three, the last match wins.
func (p *Profile) Check(r Request) Verdict {
	if v, ok := p.lastMatch(r.Op, r); ok {
		return v
	}
	if v, ok := p.lastMatch(classOf(r.Op), r); ok {
		return v
	}
	if escapesDefault(r.Op) {
		return Verdict{Allowed: true, Implicit: true}
	}
	v, _ := p.lastMatch("default", r)
	return v
}

func (p *Profile) lastMatch(op Operation, r Request) (Verdict, bool) {
	for _, c := range slices.Backward(p.clauses) {
		if slices.Contains(c.ops, op) && c.matches(r) {
			return c.verdict, true
		}
	}
	return Verdict{}, false
}

// matches reports whether any filter accepts r, or there is none.
func (c clause) matches(r Request) bool {
	return len(c.filters) == 0 || slices.ContainsFunc(c.filters, func(f filter) bool { return f(r) })
}

// classOf returns the class that op belongs to, or "" if there is none.
func classOf(op Operation) Operation {
	for _, class := range classes {
		if strings.HasPrefix(string(op), class+"-") {
			return Operation(class + "*")
		}
	}
	return ""
}

// escapesDefault reports whether op stays allowed under (deny default) in a
// version 1 profile. For file-link and file-clone the public evidence is thin,
// so the model takes the side on which a missing deny shows as a leak.
func escapesDefault(op Operation) bool {
	switch op {
	case "process-info*", "file-test-existence", "file-link", "file-clone", "system-fcntl":
		return true
	}
	return classOf(op) == "process-info*"
}
