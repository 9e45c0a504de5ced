package policy

import (
	"cmp"
	"slices"
	"strings"
)

// Within reports whether p is dir or lies below it. It ignores case on
// Darwin, as Seatbelt and the usual volume do.
func (s System) Within(p, dir string) bool {
	p, dir = s.fold(p), s.fold(dir)
	return p == dir || dir == "/" || (strings.HasPrefix(p, dir) && p[len(dir)] == '/')
}

func (s System) fold(p string) string {
	if s == Darwin {
		return strings.ToLower(p)
	}
	return p
}

// tree holds a profile's path rules by path.
type tree struct {
	system   System
	reduced  bool
	nodes    map[string][]*Rule
	prefixes []*Rule
}

// precedence orders rules on one path: the later overrides the earlier, so a
// grant that names a hidden or protected path opens it.
var precedence = map[Kind]int{Close: 1, Show: 2, Private: 3, Protect: 4, Hide: 5, Read: 6, Connect: 7, Write: 8, Freeze: 9, Seal: 10}

func (p *Policy) newTree() tree {
	return tree{system: p.System, reduced: p.Reduced, nodes: map[string][]*Rule{}}
}

// tree has the paths that the rules name, and no match of a pattern.
func (p *Policy) tree(profile Profile) tree {
	t := p.newTree()
	for r := range p.inForce(profile) {
		if r.Pattern == "" {
			t.add(p.System.fold(r.Path), r)
		}
	}
	return t
}

// at returns the rules that apply to an action's path, without building the whole tree.
func (p *Policy) at(profile Profile, a Action) pathRules {
	t := p.newTree()
	target := p.System.fold(a.Path)
	var byName []*Rule
	for r := range p.inForce(profile) {
		key := p.System.fold(r.Path)
		if r.Pattern == "" && (r.Prefix || strings.HasPrefix(target, key)) {
			t.add(key, r)
		}
		if r.Pattern != "" || (r.Backups && strings.Contains(target, key[strings.LastIndexByte(key, '/')+1:])) {
			byName = append(byName, r)
		}
	}
	// These come first, so that a rule which names the path is the one that decides.
	for _, r := range byName {
		if match := r.Match(p.System, target, a.Directory); match != "" && r.hidesByName(p.System, p.named(profile, Read)) {
			t.nodes[match] = append([]*Rule{r}, t.nodes[match]...)
			slices.SortStableFunc(t.nodes[match], byPrecedence)
		}
	}
	return t.at(target)
}

func byPrecedence(a, b *Rule) int { return cmp.Compare(precedence[a.Kind], precedence[b.Kind]) }

func (t *tree) add(key string, r *Rule) {
	if r.Prefix {
		t.prefixes = append(t.prefixes, r)
	} else if key != "" && precedence[r.Kind] > 0 {
		t.nodes[key] = append(t.nodes[key], r)
		slices.SortStableFunc(t.nodes[key], byPrecedence)
	}
}

// pathRules holds the rules that apply to one path. Each field is the rule in
// effect, or nil.
type pathRules struct {
	seal, freeze, hide, private *Rule
	guard                       *Rule // the innermost Hide or Protect, opened or not
	read, write                 *Rule
	covered                     *Rule // the innermost Private rule that lies in a hidden directory
	closed                      *Rule // the Close rule, if nothing has opened it
	granted                     bool  // a grant covers the path, so no Close rule applies
}

// at applies the rules from the root down to path.
func (t tree) at(path string) pathRules {
	path = t.system.fold(path)
	var s pathRules
	for i := 1; i <= len(path); i++ {
		if i == 1 || i == len(path) || path[i] == '/' {
			for _, r := range t.nodes[path[:i]] {
				switch {
				case t.reduced && r.Kind == Protect && s.write != nil: // Without mounts, nothing is protected inside a writable directory.
				case s.private != nil && t.system.fold(r.Path) != path[:i]: // A pattern does not hide the session's own files.
				default:
					s.apply(r)
				}
			}
		}
	}
	for _, r := range t.prefixes {
		if s.write == nil && s.guard == nil && s.freeze == nil && strings.HasPrefix(path, t.system.fold(r.Path)) {
			s.write, s.closed = r, nil
		}
	}
	return s
}

func (s *pathRules) apply(r *Rule) {
	switch r.Kind {
	case Close:
		if !s.granted {
			s.closed, s.private = r, nil
		}
	case Show:
		s.closed = nil
	case Seal:
		s.seal = r
	case Freeze:
		s.freeze = r
	case Private:
		if s.hide == nil && s.seal == nil {
			s.private, s.write, s.closed, s.granted = r, nil, nil, false
		} else {
			s.covered = r
		}
	case Hide:
		s.hide, s.guard, s.read, s.write = r, r, nil, nil
	case Protect:
		s.guard, s.write = r, nil
	case Read, Connect:
		// Opening a private directory inside a hidden one shows the session's own, and not the user's.
		if s.hide != nil && s.seal == nil && s.covered != nil && s.covered.Path == r.Path {
			s.hide, s.private, s.write = nil, s.covered, nil
		} else if s.hide != nil || s.private != nil || s.closed != nil {
			s.hide, s.private, s.read = nil, nil, r
		}
		s.closed, s.granted = nil, true
		if r.Source == FromWorkspace { // The session's own workspace is like any directory of the user's.
			s.guard = nil
		}
	case Write:
		s.write, s.closed, s.granted = r, nil, true
		if s.hide == nil {
			s.private = nil
		}
	}
}

// access returns the resulting access, and the rule that decides it.
func (s pathRules) access() (Access, *Rule) {
	switch {
	case s.private != nil:
		return Own, s.private
	case s.seal != nil:
		return Hidden, s.seal
	case s.hide != nil:
		return Hidden, s.hide
	case s.closed != nil:
		return Hidden, s.closed
	case s.freeze != nil:
		return ReadOnly, s.freeze
	case s.write != nil:
		return Writable, s.write
	default:
		return ReadOnly, s.guard
	}
}

// layered returns the path of the Layered rule that makes a path writable, or "".
func (s pathRules) layered() string {
	if access, r := s.access(); access == Writable && r.Layered {
		return r.Path
	}
	return ""
}

func (t tree) access(path string) Access {
	a, _ := t.at(path).access()
	return a
}
