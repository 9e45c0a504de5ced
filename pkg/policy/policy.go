// Package policy describes a sandbox as plain data and decides what it allows.
//
// Nothing here touches the file system. Paths are absolute, clean and already
// free of symlinks; whoever builds a Policy resolves them first. Both
// back ends derive their rules on paths from [Policy.Regions],
// [Policy.Anchors] and [Policy.Patterns]. [Policy.Decide] predicts the kernel's
// answer, and the proxy enforces by it.
package policy

import (
	"iter"
	"slices"
)

// System is the operating system that a policy is for, spelled as in GOOS.
type System string

// The supported systems.
const (
	Darwin System = "darwin"
	Linux  System = "linux"
)

// Profile selects one of a policy's two boundaries.
type Profile string

const (
	// Floor confines the program that nd7 starts. It has the exit, and of the live grants
	// only those that are [Policy.SessionWide] and those that it was restarted for.
	Floor Profile = "floor"
	// Command confines each command that takes the exit. It has the live grants and no exit.
	Command Profile = "command"
)

// Network is what a session reaches besides its Connect rules.
type Network string

// The network modes.
const (
	NetworkHTTPS  Network = "https"  // any host on port 443
	NetworkFilter Network = "filter" // the hosts of Host rules, on port 443
	NetworkOff    Network = "off"    // nothing
)

// HTTPSPort is the one port that the network modes open.
const HTTPSPort = 443

// Policy is one session's boundary. The zero value allows no write, no
// connection and no exit.
type Policy struct {
	System  System  `json:"system"`
	Project string  `json:"project"`
	Network Network `json:"network"`
	// Workspace is nil unless Project lies in one.
	Workspace *Workspace `json:"workspace,omitempty"`
	// Exit is the real path of nd7-exec.
	Exit string `json:"exit"`
	// Terminal is the device of the session's own terminal, if nd7 has given it one.
	// On macOS the session then cannot open the user's other terminals.
	Terminal string `json:"terminal,omitempty"`
	// Layer is the directory that keeps what the session writes in place of the user's caches. No other session may use it meanwhile.
	Layer string `json:"layer,omitempty"`
	// LimitExec makes the Exec rules an allowlist.
	LimitExec bool `json:"limit_exec,omitempty"`
	// Record has the kernel report each program that runs.
	Record bool `json:"record,omitempty"`
	// Reduced marks a Linux session that has no namespaces.
	Reduced bool `json:"reduced,omitempty"`
	// LandlockABI is that of the kernel which enforces a Linux policy. At 0,
	// decisions assume a kernel that can enforce every rule.
	LandlockABI int `json:"landlock_abi,omitempty"`
	// Presets names the presets that Rules was built from.
	Presets []string `json:"presets,omitempty"`
	// Rules are the rules that both profiles hold. Their order does not matter.
	Rules []Rule `json:"rules"`
	// Grants are the live grants. Each one widens.
	Grants []Rule `json:"grants"`
	// FloorGrants are those of Grants that the floor has too, because the program was restarted for them.
	FloorGrants []Rule `json:"floor_grants,omitempty"`
	// Moves are where hidden files have been moved to during the session, as the Linux broker has reported.
	Moves []Move `json:"moves,omitempty"`
}

// Move says that what was hidden at From has been at To since. It stands for a Hide rule on To,
// which the Read and Write rules on From open as they would open From.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// InForce returns the rules that a profile holds.
func (p *Policy) InForce(profile Profile) []Rule {
	rules := make([]Rule, 0, len(p.Rules)+len(p.Grants))
	for r := range p.inForce(profile) {
		rules = append(rules, *r)
	}
	return rules
}

// inForce copies no rule, since a session's start asks for hundreds of decisions.
func (p *Policy) inForce(profile Profile) iter.Seq[*Rule] {
	return func(yield func(*Rule) bool) {
		var read, write map[string]bool
		if len(p.Moves) > 0 {
			read, write = p.named(profile, Read), p.named(profile, Write)
		}
		for _, m := range p.Moves {
			// It gives an error, since git would commit a file that looks empty.
			r := &Rule{Kind: Hide, Path: m.To, Unreadable: true, Source: FromMove}
			if read[p.System.fold(m.From)] {
				r = &Rule{Kind: Protect, Path: m.To, Source: FromMove}
			}
			if (r.Kind == Hide || !write[p.System.fold(m.From)]) && !yield(r) {
				return
			}
		}
		p.stated(profile)(yield)
	}
}

// named returns the folded paths of the rules of one kind.
func (p *Policy) named(profile Profile, kind Kind) map[string]bool {
	paths := map[string]bool{}
	for r := range p.stated(profile) {
		if r.Kind == kind {
			paths[p.System.fold(r.Path)] = true
		}
	}
	return paths
}

// stated yields the profile's part of Rules and Grants.
func (p *Policy) stated(profile Profile) iter.Seq[*Rule] {
	return func(yield func(*Rule) bool) {
		for i := range p.Rules {
			if !yield(&p.Rules[i]) {
				return
			}
		}
		for i := range p.Grants {
			g := &p.Grants[i]
			if profile == Floor {
				g = p.floorPart(g)
			}
			if g != nil && !yield(g) {
				return
			}
		}
	}
}

// PrivateNetwork reports whether the session has a network namespace of its own.
func (p *Policy) PrivateNetwork() bool {
	return p.hasMounts()
}

// Has reports whether a profile holds the feature.
func (p *Policy) Has(profile Profile, f FeatureName) bool {
	_, ok := find(p.InForce(profile), func(r Rule) bool { return r.Kind == Feature && r.Feature == f })
	return ok
}

func find(rules []Rule, match func(Rule) bool) (Rule, bool) {
	if i := slices.IndexFunc(rules, match); i >= 0 {
		return rules[i], true
	}
	return Rule{}, false
}
