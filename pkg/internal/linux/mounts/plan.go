// Package mounts turns a profile into a Linux mount namespace: a read-only
// root, with a mount wherever access differs from that of the directory above.
package mounts

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// DevDir is the private directory that holds devices. The host's /dev would let
// root read the disk, and any user write to their other terminals.
const DevDir = "/dev"

// Devices lists the host's devices that are bind-mounted into DevDir.
var Devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// Kind is what a mount does to its path.
type Kind int

// The kinds of mount.
const (
	Mask     Kind = iota // an empty, read-only file or directory
	ReadOnly             // the source, read-only
	Writable             // the source, as it is
	Pin                  // the path itself, already writable: a mount point cannot be renamed
	Listing              // a read-only directory that holds only the mounts inside it
)

// Mount is one step of a plan.
type Mount struct {
	Kind Kind
	Path string
	// Source is the file to mount at Path, as the broker sees it. Usually it is
	// Path.
	Source string
	// Synthetic means that Path lies in a listing or a private directory, where
	// the mount point has to be made.
	Synthetic bool
	// Listed means that Path is an entry of a Listing.
	Listed bool
	// Content is a file that a Mask shows in place of an empty one, or "".
	Content string
	// Unreadable means that a Mask can be neither read nor entered.
	Unreadable bool
	// Layered means that Source is where the broker has mounted the session's layer over Path.
	Layered bool
	// Make means that Path is created as a directory if it is missing.
	Make bool
}

// Plan lists a namespace's mounts, parents before children.
type Plan []Mount

// BackingDir returns the host directory that is mounted at a private directory.
func BackingDir(stateDir, private string) string {
	return path.Join(stateDir, "private", url.PathEscape(private))
}

// layeredDir returns where the broker mounts a cache with the session's layer over it.
func layeredDir(stateDir, cache string) string { return path.Join(stateDir, "layered", copyKey(cache)) }

// For returns a profile's mount plan. It uses as few mounts as it can, because
// renames and hard links fail between two mounts.
//
// matches are the paths that the policy's patterns match now. The directories above them are not
// pinned: a new pin would keep the mask from the processes that already work in that directory.
func For(p *policy.Policy, profile policy.Profile, stateDir string, matches ...string) Plan {
	var plan Plan
	made := map[string]bool{}
	for _, r := range withMatches(*p, profile, matches).Regions(profile) {
		made[r.Path] = r.Make
		m := Mount{
			Path: r.Path, Source: r.Path,
			Synthetic: r.Outer == policy.Hidden || r.Outer == policy.Own,
			Make:      r.Make && (r.Outer == policy.Writable || r.Outer == policy.Own),
		}
		if r.Closed && r.Outer != policy.Hidden {
			m.Kind = Listing
			plan = append(plan, m)
		}
		// A copy needs its mask in a hidden directory too.
		copied := r.Access == policy.Hidden && slices.Contains(p.Rules, policy.Rule{Kind: policy.Show, Path: r.Path, Source: policy.FromAgentSandbox})
		if r.Closed || (r.Access == r.Outer && r.Layered == r.OuterLayered && !r.OuterClosed && !r.Unreadable && !copied) {
			continue
		}
		m.Unreadable = r.Unreadable
		switch r.Access {
		case policy.Hidden:
			m.Kind = Mask
		case policy.ReadOnly:
			m.Kind = ReadOnly
		case policy.Writable:
			m.Kind = Writable
		case policy.Own:
			m.Kind, m.Source = Writable, BackingDir(stateDir, r.Path)
		}
		if r.Layered != "" {
			m.Source, m.Layered = layeredDir(stateDir, r.Path), true
		}
		// An overlay shows the user's file under another identity, and may lack it.
		m.Synthetic = m.Synthetic || (r.OuterLayered != "" && m.Source == m.Path)
		plan = append(plan, m)
	}
	mounted := map[string]bool{}
	for _, m := range plan {
		mounted[m.Path] = true
	}
	for _, dir := range p.Anchors(profile) {
		// An overlay lets no directory of the user's be renamed.
		if !mounted[dir] && p.Shares(profile, dir) {
			plan = append(plan, Mount{Kind: Pin, Path: dir, Source: dir, Make: made[dir]})
		}
	}
	return plan.With()
}

// withMatches returns the policy with a rule for each match that has none yet.
func withMatches(p policy.Policy, profile policy.Profile, matches []string) *policy.Policy {
	if len(matches) == 0 {
		return &p
	}
	named := map[string]bool{}
	for _, r := range p.InForce(profile) {
		named[r.Path] = named[r.Path] || (r.Kind == policy.Hide && r.Pattern == "")
	}
	patterns := p.Patterns(profile)
	var rules []policy.Rule
	for _, name := range matches {
		hides := func(r policy.Rule) bool { return r.Match(policy.Linux, name, false) == name }
		if named[name] || !slices.ContainsFunc(patterns.Rules, hides) {
			continue
		}
		// It gives an error, since git would commit a file that looks empty.
		dir := p.Decide(profile, policy.Action{Op: policy.OpRead, Path: path.Dir(name), Directory: true})
		if (dir.Allowed && dir.Rule.Kind != policy.Private) || dir.Rule.Kind == policy.Close {
			rules = append(rules, policy.Rule{Kind: policy.Hide, Path: name, Unreadable: true})
		}
	}
	p.Rules = slices.Concat(p.Rules, rules)
	return &p
}

// With returns a sorted copy of the plan with more mounts added.
func (p Plan) With(more ...Mount) Plan {
	p = slices.Concat(p, more)
	slices.SortStableFunc(p, func(a, b Mount) int { return strings.Compare(a.Path, b.Path) })
	return p
}

// Listable reports whether a directory, in or below one of the roots, is shown as a listing if it lies above a mask.
func Listable(p *policy.Policy, profile policy.Profile, roots []string, dir string) bool {
	holds := func(root string) bool { return policy.Linux.Within(dir, root) }
	return dir != "/" && slices.ContainsFunc(roots, holds) && p.Access(profile, dir) == policy.ReadOnly
}
