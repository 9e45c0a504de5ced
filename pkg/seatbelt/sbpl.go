package seatbelt

import (
	"fmt"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Seatbelt tries rules on a named operation before rules on a class, wherever
// they appear. A deny, or an allow that overrides one, therefore names every
// operation that another rule might name.
const (
	readOps  = "file-read* file-read-data file-read-metadata file-read-xattr file-clone"
	writeOps = "file-write* file-write-acl file-write-create file-write-data file-write-flags file-write-mode " +
		"file-write-owner file-write-setugid file-write-unlink file-write-xattr file-link"
)

// These make a deny fail with another error than EPERM.
const (
	withENOENT = "(with errno ENOENT)"
	withEXDEV  = "(with errno EXDEV)"
)

type effect string

const (
	allow effect = "allow"
	deny  effect = "deny"
)

// filter is one SBPL filter, such as (subpath "/a").
type filter string

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// text makes a filter with one string argument. Policy.Validate has already
// refused control characters and invalid UTF-8.
func text(name, arg string) filter { return filter("(" + name + ` "` + escaper.Replace(arg) + `")`) }

func subpath(p string) filter { return text("subpath", p) }
func literal(p string) filter { return text("literal", p) }

func literals(paths []string) (filters []filter) {
	for _, p := range paths {
		filters = append(filters, literal(p))
	}
	return filters
}

func address(side, host string, port uint16) filter {
	return text(side, fmt.Sprintf("%s:%d", host, port))
}

var plainPath = lazy.Regexp(`^[A-Za-z0-9/_-]+$`)

// prefix uses a raw regex, the form known to work, only for text that needs no escaping in one.
func prefix(p string) filter {
	if plainPath().MatchString(p) {
		return filter(`(regex #"^` + p + `")`)
	}
	return text("prefix", p)
}

// writer builds a profile's text.
type writer struct {
	strings.Builder
	tag     string
	heading string
}

// section puts a comment before the next rule, if there is one.
func (w *writer) section(heading string) { w.heading = heading }

// always writes a rule that has no filter.
func (w *writer) always(e effect, ops string) { w.write(e, ops, nil) }

// rule writes a rule for any of the filters. With none it writes nothing,
// because a rule without a filter would match everything.
func (w *writer) rule(e effect, ops string, filters ...filter) {
	if len(filters) > 0 {
		w.write(e, ops, filters)
	}
}

func (w *writer) write(e effect, ops string, filters []filter) {
	if w.heading != "" {
		fmt.Fprintf(w, "\n; %s\n", w.heading)
		w.heading = ""
	}
	fmt.Fprintf(w, "(%s %s", e, ops)
	if e == deny && w.tag != "" {
		fmt.Fprintf(w, " %s", text("with message", w.tag))
	}
	for _, f := range filters {
		if len(filters) > 1 {
			w.WriteString("\n ")
		}
		fmt.Fprintf(w, " %s", f)
	}
	w.WriteString(")\n")
}

// layers writes nested regions so that the innermost wins: it denies the
// outermost closed ones, allows the open ones inside those, denies the closed
// ones inside these, and so on. Regions come after all that enclose them.
// Only the denies carry the modifiers.
func (w *writer) layers(ops string, regions []policy.Region, closed func(policy.Region) bool, modifiers ...string) {
	type transition struct {
		folded string
		depth  int
	}
	var transitions []transition
	var byDepth [][]filter
	for _, r := range regions {
		folded := strings.ToLower(r.Path) // Darwin.Within would fold both paths again for each pair.
		depth := 0                        // odd inside a closed region
		for _, f := range transitions {
			if policy.Linux.Within(folded, f.folded) {
				depth = max(depth, f.depth)
			}
		}
		if closed(r) == (depth%2 == 1) {
			continue
		}
		transitions = append(transitions, transition{folded, depth + 1})
		if depth == len(byDepth) {
			byDepth = append(byDepth, nil)
		}
		byDepth[depth] = append(byDepth[depth], subpath(r.Path))
	}
	denied := strings.Join(append([]string{ops}, modifiers...), " ")
	for depth, filters := range byDepth {
		if depth%2 == 0 {
			w.rule(deny, denied, filters...)
		} else {
			w.rule(allow, ops, filters...)
		}
	}
}
