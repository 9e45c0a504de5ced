package policy

import "slices"

// SessionWide reports whether granting a rule live reaches the whole session, and not only later
// commands. That is so if nd7's own proxy serves the rule, or if a read-only mount does.
func (p *Policy) SessionWide(r Rule) bool {
	switch {
	case r.Kind == Host, r.Kind == Secret:
		return true
	case r.Kind == Read, r.Kind == Show:
		return p.hasMounts() && p.onlyReads(r.Path)
	case r.Port == 0:
		return false
	case p.PrivateNetwork():
		return true
	default:
		return r.Kind == Connect && r.Host != "" && (r.Port == HTTPSPort || r.Proxied)
	}
}

// ReachesFloor reports whether a live grant changes the floor: whole, or by letting it read the path that commands can write.
func (p *Policy) ReachesFloor(r Rule) bool { return p.floorPart(&r) != nil }

func (p *Policy) hasMounts() bool { return p.System == Linux && !p.Reduced }

// floorPart returns what the floor has of a live grant, or nil. A grant to write a closed path shows it.
func (p *Policy) floorPart(g *Rule) *Rule {
	if p.SessionWide(*g) || slices.Contains(p.FloorGrants, *g) {
		return g
	}
	if g.Kind != Write || !p.hasMounts() {
		return nil
	}
	if i := slices.IndexFunc(p.Rules, func(r Rule) bool { return r.Kind == Close && Linux.Within(g.Path, r.Path) }); i >= 0 {
		return &Rule{Kind: Show, Path: g.Path, Source: p.Rules[i].Source}
	}
	return nil
}

// AsStarted returns the policy with only those live grants that the program has been restarted for.
func (p *Policy) AsStarted() *Policy {
	started := *p
	started.Grants = p.FloorGrants
	return &started
}

// onlyReads reports whether opening a path leaves alone what the floor can write. It does not if it gives
// effect to a Write rule on something hidden, or if its mount would cover one in which processes work.
func (p *Policy) onlyReads(path string) bool {
	holds := p.hasRule(func(r *Rule) bool {
		return (r.Kind == Write || r.Kind == Private || r.Kind == Close) && Linux.Within(r.Path, path)
	})
	if !holds && !p.hasRule(func(r *Rule) bool { return r.Kind == Write && Linux.Within(path, r.Path) }) {
		return true
	}
	started := p.AsStarted()
	started.Moves = nil
	s := started.at(Command, Action{Path: path})
	return (s.hide == nil && s.private == nil) || (!holds && s.write == nil)
}

// hasRule searches the rules with which the floor is started.
func (p *Policy) hasRule(match func(*Rule) bool) bool {
	for _, rules := range [][]Rule{p.Rules, p.FloorGrants} {
		for i := range rules {
			if match(&rules[i]) {
				return true
			}
		}
	}
	return false
}
