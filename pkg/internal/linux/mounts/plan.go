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

// DevDir is the private directory that holds devices rather than files. The real
// one would let root read the disk, and any user write to their other terminals.
const DevDir = "/dev"

// Devices are those of the machine's that show in it.
var Devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// Kind is what a mount does to its path.
type Kind int

// The kinds of mount.
const (
	Cover    Kind = iota // an empty, read-only file or directory
	ReadOnly             // the source, read-only
	Writable             // the source, as it is
	Pin                  // the path itself, already writable: a mount point cannot be renamed
)

// Mount is one step of a plan.
type Mount struct {
	Kind Kind
	Path string
	// Source is the file to show at Path, as the broker sees it. Usually it is Path.
	Source string
	// Synthetic means that Path lies in a cover or a private directory, where
	// the mount point has to be made.
	Synthetic bool
	// Make has a missing Path made first, as a directory.
	Make bool
}

// Plan is a namespace's mounts, each after those that enclose it.
type Plan []Mount

// Backing returns the real directory behind a private one.
func Backing(stateDir, private string) string {
	return path.Join(stateDir, "private", url.PathEscape(private))
}

// For returns a profile's plan. Renames and links fail between two mounts, so
// it has no more of them than it needs.
func For(p *policy.Policy, profile policy.Profile, stateDir string) Plan {
	var plan Plan
	made := map[string]bool{}
	for _, r := range p.Regions(profile) {
		made[r.Path] = r.Make
		m := Mount{
			Path: r.Path, Source: r.Path,
			Synthetic: r.Outer == policy.Hidden || r.Outer == policy.Own,
			Make:      r.Make && r.Outer == policy.Writable,
		}
		switch r.Access {
		case r.Outer:
			continue
		case policy.Hidden:
			m.Kind = Cover
		case policy.ReadOnly:
			m.Kind = ReadOnly
		case policy.Writable:
			m.Kind = Writable
		case policy.Own:
			m.Kind, m.Source = Writable, Backing(stateDir, r.Path)
		}
		plan = append(plan, m)
	}
	mounted := map[string]bool{}
	for _, m := range plan {
		mounted[m.Path] = true
	}
	for _, dir := range p.Anchors(profile) {
		if !mounted[dir] && p.Access(profile, dir) == policy.Writable {
			plan = append(plan, Mount{Kind: Pin, Path: dir, Source: dir, Make: made[dir]})
		}
	}
	return plan.With()
}

// With returns the plan with more mounts, in order.
func (p Plan) With(more ...Mount) Plan {
	p = slices.Concat(p, more)
	slices.SortStableFunc(p, func(a, b Mount) int { return strings.Compare(a.Path, b.Path) })
	return p
}
