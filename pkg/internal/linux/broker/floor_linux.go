package broker

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// withLiveGrants returns the policy of a floor that is running: the one that it was started under, and the present
// policy's grants on paths. A grant can bring Hide rules with it. The floor takes those, but for any in a
// writable directory, whose pins would go on top of directories in which processes work.
func withLiveGrants(started, now *policy.Policy) *policy.Policy {
	p := *started
	p.Grants = slices.Clone(started.FloorGrants)
	for _, g := range now.Grants {
		if g.Path != "" && !slices.Contains(started.FloorGrants, g) {
			p.Grants = append(p.Grants, g)
		}
	}
	if slices.Equal(now.Rules, started.Rules) {
		return &p
	}
	needsPins := func(r policy.Rule) bool {
		d := started.Decide(policy.Floor, policy.Action{Op: policy.OpWrite, Path: r.Path})
		return (d.Allowed && d.Rule.Kind != policy.Private) || d.Rule.Pattern != ""
	}
	p.Rules = slices.DeleteFunc(slices.Clone(started.Rules), func(r policy.Rule) bool { return r.Unreadable && !slices.Contains(now.Rules, r) })
	for _, r := range now.Rules {
		if r.Kind == policy.Hide && !slices.Contains(started.Rules, r) && !needsPins(r) {
			p.Rules = append(p.Rules, r)
		}
	}
	return &p
}

// followGrants gives each floor what it has of the live grants that the record has now, and takes the others away.
// That includes the floor of an earlier program, in which a daemon may live on.
func (ns *mountNamespaces) followGrants() {
	var now *policy.Policy
	if record, err := ns.broker.record(); err == nil {
		now = &record.Policy
	}
	for _, n := range ns.open {
		if n.profile != policy.Floor || n.followed == now {
			continue
		}
		n.followed = now
		p := n.started // The exit refuses while the record is damaged, so no grant holds.
		if now != nil {
			p = withLiveGrants(n.started, now)
		}
		if slices.Equal(p.InForce(policy.Floor), n.policy.InForce(policy.Floor)) {
			continue
		}
		ns.widenSearch(p)
		ns.update(n)
		n.previous = n.plan
		n.change(p, ns.state)
		n.pending = []string{"/"}
		ns.update(n)
		n.previous = nil
	}
}

// sync returns once the floors are in line with the record as it was at the call.
func (ns *mountNamespaces) sync() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.readChanges()
}
