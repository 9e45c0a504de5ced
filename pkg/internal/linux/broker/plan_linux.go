package broker

import (
	"path"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/linux/inotify"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// hostState is what a plan depends on, besides the policy.
type hostState struct {
	moves []mounts.Move
	// matches are the paths that the policy's patterns match, and sockets those that need a mask. Both are sorted.
	matches, sockets []string
}

func (s hostState) equal(other hostState) bool {
	return slices.Equal(s.moves, other.moves) && slices.Equal(s.matches, other.matches) && slices.Equal(s.sockets, other.sockets)
}

// layout is the mounts of one profile of one version of the policy.
type layout struct {
	broker  *broker
	policy  *policy.Policy
	profile policy.Profile
	// hidden are the paths that the policy's rules name and hide, and ruled those that have a Landlock rule.
	hidden, ruled []string

	// base is the plan before listings, made for this state.
	base  mounts.Plan
	state hostState
	// listable are the directories that are listings whenever they are visible. None ever stops being
	// one, and none that is visible becomes one, since it would be taken away from the processes that work in it.
	listable []string
	// listed are those of them that are visible, and outlined the hidden and closed directories that lead to a mount.
	listed, outlined []string
	plan             mounts.Plan
	// onHost has each mount point that is a file of the host's, and so can lose its mount, and each directory above one.
	onHost map[string]bool
}

func (b *broker) newLayout(p *policy.Policy, profile policy.Profile) *layout {
	l := &layout{broker: b, policy: p, profile: profile}
	l.setBase()
	l.addListings(func(dir string) bool { return mounts.Listable(p, profile, b.HomeDirs, dir) })
	l.hidden = p.HiddenPaths(l.profile)
	for _, m := range l.base {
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

// change plans the same namespace for a policy that lets it read more or less. What that opens
// above a mask is a listing, so that it is never there without the mask.
func (l *layout) change(p *policy.Policy, now hostState) {
	before := l.policy
	l.policy, l.state, l.plan = p, now, nil
	l.setBase()
	// A grant in a private directory covers the mounts that were there, which are then made anew.
	covers := func(m mounts.Mount) bool {
		return m.Kind == mounts.ReadOnly && m.Synthetic && before.Access(l.profile, m.Path) == policy.Own
	}
	var covering []string
	for _, m := range l.base {
		if covers(m) {
			covering = append(covering, m.Path)
		}
	}
	l.addListings(func(dir string) bool {
		opened := before.Access(l.profile, dir) != policy.ReadOnly && p.Access(l.profile, dir) == policy.ReadOnly
		return opened || mounts.Listable(p, l.profile, covering, dir)
	})
	l.hidden = p.HiddenPaths(l.profile)
}

func (l *layout) addListings(listable func(dir string) bool) {
	l.outlined = l.base.Outlined()
	l.listable = slices.Concat(l.listable, l.outlined, l.base.AboveMasks(listable))
	slices.Sort(l.listable)
	l.listable = slices.Compact(l.listable)
	l.listed = slices.DeleteFunc(slices.Clone(l.listable), func(dir string) bool {
		return slices.Contains(l.outlined, dir) || l.policy.Access(l.profile, dir) != policy.ReadOnly
	})
}

// isEntry reports whether a path lies directly in a listing.
func (l *layout) isEntry(name string) bool { return slices.Contains(l.listable, path.Dir(name)) }

// policyMoves returns those of the moves that the policy's own rules do not cover.
func policyMoves(p *policy.Policy, moves []mounts.Move) (uncovered []policy.Move) {
	for _, m := range moves {
		hidesTarget := func(r policy.Rule) bool { return r.Kind == policy.Hide && r.Pattern == "" && r.Path == m.To }
		// In a writable directory, the session itself may have made the symlink.
		planted := m.Link && p.Access(policy.Command, path.Dir(m.From)) == policy.Writable
		if !planted && !slices.ContainsFunc(p.Rules, hidesTarget) {
			uncovered = append(uncovered, policy.Move{From: m.From, To: m.To})
		}
	}
	return uncovered
}

// setBase plans the policy with the moves that the broker has reported. It does not wait
// for the record to have them, since processes go on running while nd7 run is suspended.
func (l *layout) setBase() {
	p := *l.policy
	p.Moves = policyMoves(&p, l.state.moves)
	movedTo := map[string]string{}
	linkedTo := map[string]string{}
	for _, move := range l.state.moves {
		if move.Link && l.isEntry(move.From) {
			linkedTo[move.From] = move.To
		} else if !move.Link && path.Base(move.From) == path.Base(move.To) && (movedTo[move.From] == "" || safefile.Exists(move.To)) {
			movedTo[move.From] = move.To
		}
	}
	plan := mounts.For(&p, l.profile, l.broker.stateDir, l.state.matches...).WithCopies(l.broker.stateDir, p.Workspace)
	for i, m := range plan {
		// A moved directory can still show at its old path, where the mask has to stay too.
		if to := movedTo[m.Path]; m.Kind == mounts.Mask && to != "" && !l.isEntry(m.Path) && (safefile.Exists(to) || !safefile.Exists(m.Path)) {
			plan[i].Source = to
		}
		// The copy without secrets takes the place of a symlink that would lead to a mask.
		if to := linkedTo[m.Path]; m.Content != "" && to != "" && p.Access(l.profile, to) == policy.Hidden {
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
	for _, name := range l.state.sockets {
		if p.Access(l.profile, name) == policy.ReadOnly && !p.Decide(l.profile, policy.Action{Op: policy.OpConnect, Path: name}).Allowed {
			masks = append(masks, mounts.Mount{Kind: mounts.Mask, Path: name, Source: name})
		}
	}
	return masks
}

// refresh brings the plan up to date and watches its paths. It reports whether more has changed than the given paths.
func (l *layout) refresh(now hostState, changed []string, watcher *inotify.Watcher) (replanned bool) {
	// Where a file has been moved twice, the plan depends on which of the paths exists.
	replanned = !now.equal(l.state) || l.base.LostCopy() || slices.ContainsFunc(now.moves, func(m mounts.Move) bool {
		return slices.ContainsFunc(changed, func(dir string) bool { return policy.Linux.Within(m.To, dir) })
	})
	if replanned {
		l.state = now
		l.setBase()
		l.outlined = l.base.Outlined()
	}
	if replanned || l.plan == nil {
		l.watch(watcher)
	} else if !slices.ContainsFunc(changed, l.affectsListing) {
		return false
	}
	l.plan = l.base.WithListings(l.policy, l.profile, l.listed)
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
	affected := func(dir string) bool { return dir == path.Dir(changed) || policy.Linux.Within(dir, changed) }
	return slices.ContainsFunc(l.listed, affected) || slices.ContainsFunc(l.outlined, affected)
}

// urgent reports whether a change may have uncovered something. A hidden file may have been moved into a visible directory.
func (l *layout) urgent(changed string) bool {
	holds := func(name string) bool { return policy.Linux.Within(name, changed) }
	movedThere := func(m mounts.Move) bool { return holds(m.To) }
	return l.onHost[changed] || slices.ContainsFunc(l.hidden, holds) || slices.ContainsFunc(l.state.moves, movedThere)
}
