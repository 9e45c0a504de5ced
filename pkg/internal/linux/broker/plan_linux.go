package broker

import (
	"path"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/linux/inotify"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// layout is the mounts of one profile of one version of the policy.
type layout struct {
	broker  *broker
	policy  *policy.Policy
	profile policy.Profile
	// hidden are the paths that the policy masks, and ruled those that have a Landlock rule.
	hidden, ruled []string

	// base is the plan before listings, made for these moves and sockets.
	base    mounts.Plan
	moves   []mounts.Move
	sockets []string
	// listed are the directories that plan shows as lists of their entries.
	listed []string
	plan   mounts.Plan
	// onHost has each mount point that is a file of the host's, and so can lose its mount, and each directory above one.
	onHost map[string]bool
}

func (b *broker) newLayout(p *policy.Policy, profile policy.Profile) *layout {
	l := &layout{broker: b, policy: p, profile: profile}
	l.setBase()
	for _, m := range l.base {
		if m.Kind == mounts.Mask {
			l.hidden = append(l.hidden, m.Path)
		}
		if m.Kind == mounts.Writable {
			l.ruled = append(l.ruled, m.Source)
		}
	}
	for _, r := range p.InForce(profile) {
		if r.Kind == policy.Exec || (r.Kind == policy.Connect && r.Path != "") {
			l.ruled = append(l.ruled, r.Path)
		}
	}
	return l
}

// setBase plans the policy, with each hidden file also hidden wherever it has been moved to.
func (l *layout) setBase() {
	p := *l.policy
	p.Rules = slices.Clone(p.Rules)
	movedTo := map[string]string{}
	for _, move := range l.moves {
		if slices.Contains(l.hidden, move.From) {
			p.Rules = append(p.Rules, policy.Rule{Kind: policy.Hide, Path: move.To})
		}
		if path.Base(move.From) == path.Base(move.To) {
			movedTo[move.From] = move.To
		}
	}
	plan := mounts.For(&p, l.profile, l.broker.stateDir).WithCopies(l.broker.stateDir)
	// A directory that became a listing later would be taken away from the processes that work in it.
	if l.base == nil {
		l.listed = plan.ListedDirs(&p, l.profile, l.broker.HomeDirs)
	}
	for i, m := range plan {
		// A moved directory can still show at its old path, where the mask has to stay too.
		if to := movedTo[m.Path]; m.Kind == mounts.Mask && to != "" && !slices.Contains(l.listed, path.Dir(m.Path)) {
			plan[i].Source = to
		}
	}
	l.base = plan.With(append(l.ownMounts(), l.socketMasks(&p)...)...)
}

func (l *layout) ownMounts() []mounts.Mount {
	b := l.broker
	own := []mounts.Mount{{Kind: mounts.ReadOnly, Path: wire.SharedDir, Source: path.Join(b.stateDir, wire.SharedName), Synthetic: true}}
	if l.profile == policy.Floor {
		own = append(own, mounts.Mount{Kind: mounts.ReadOnly, Path: wire.ExitPath, Source: path.Join(b.stateDir, wire.SocketName)})
	}
	for at, file := range b.Aliases {
		if l.policy.Access(l.profile, at) == policy.Writable && l.policy.Access(l.profile, file) == policy.Writable {
			own = append(own, mounts.Mount{Kind: mounts.Writable, Path: at, Source: file})
		}
	}
	return own
}

// socketMasks returns a mask for each socket that the profile leaves visible but refuses connections to.
func (l *layout) socketMasks(p *policy.Policy) (masks []mounts.Mount) {
	for _, name := range l.sockets {
		if p.Access(l.profile, name) == policy.ReadOnly && !p.Decide(l.profile, policy.Action{Op: policy.OpConnect, Path: name}).Allowed {
			masks = append(masks, mounts.Mount{Kind: mounts.Mask, Path: name, Source: name})
		}
	}
	return masks
}

// refresh brings the plan up to date and watches its paths. It reports whether more has changed than the given paths.
func (l *layout) refresh(moves []mounts.Move, sockets, changed []string, watcher *inotify.Watcher) (replanned bool) {
	replanned = !slices.Equal(moves, l.moves) || !slices.Equal(sockets, l.sockets)
	if replanned {
		l.moves = moves
		l.sockets = sockets
		l.setBase()
	}
	if replanned || l.plan == nil {
		l.watch(watcher)
	} else if !slices.ContainsFunc(changed, l.affectsListing) {
		return false
	}
	l.plan = l.base.WithListings(l.listed, l.readGranted)
	l.onHost = map[string]bool{"/": true}
	for _, m := range l.plan {
		for name := m.Source; !m.Synthetic && !l.onHost[name]; name = path.Dir(name) {
			l.onHost[name] = true
		}
		for name := m.Path; !m.Synthetic && !l.onHost[name]; name = path.Dir(name) {
			l.onHost[name] = true
		}
	}
	return replanned
}

func (l *layout) watch(watcher *inotify.Watcher) {
	for _, m := range l.base {
		watcher.Add(m.Source)
		if !m.Synthetic && m.Path != wire.ExitPath {
			watcher.Add(m.Path)
		}
	}
	for _, name := range l.ruled {
		watcher.Add(name)
	}
	for _, dir := range l.listed {
		watcher.AddEntries(dir)
	}
}

func (l *layout) affectsListing(changed string) bool {
	return slices.ContainsFunc(l.listed, func(dir string) bool { return dir == path.Dir(changed) || policy.Linux.Within(dir, changed) })
}

func (l *layout) readGranted(name string) bool {
	return slices.ContainsFunc(l.policy.InForce(l.profile), func(r policy.Rule) bool { return r.Kind == policy.Read && r.Path == name })
}

// urgent reports whether a change may have uncovered something. A hidden file may have been moved into a visible directory.
func (l *layout) urgent(changed string) bool {
	return l.onHost[changed] || slices.ContainsFunc(l.hidden, func(name string) bool { return policy.Linux.Within(name, changed) })
}
