package broker

import (
	"path"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// layout caches a profile's mount plan, which is computed once for each version
// of the record.
type layout struct {
	policy  *policy.Policy
	profile policy.Profile
	plan    mounts.Plan

	mu sync.Mutex
	// refused holds, for each host socket, whether the profile refuses it.
	refused map[string]bool
}

func (b *broker) layout(p *policy.Policy, profile policy.Profile) *layout {
	if last := b.lastLayout.Load(); last != nil && last.policy == p && last.profile == profile {
		return last
	}
	own := []mounts.Mount{{Kind: mounts.ReadOnly, Path: wire.SharedDir, Source: path.Join(b.stateDir, wire.SharedName), Synthetic: true}}
	if profile == policy.Floor {
		own = append(own, mounts.Mount{Kind: mounts.ReadOnly, Path: wire.ExitPath, Source: path.Join(b.stateDir, wire.SocketName)})
	}
	for at, file := range b.Aliases {
		if p.Access(profile, at) == policy.Writable && p.Access(profile, file) == policy.Writable {
			own = append(own, mounts.Mount{Kind: mounts.Writable, Path: at, Source: file})
		}
	}
	l := &layout{policy: p, profile: profile, plan: mounts.For(p, profile, b.stateDir).With(own...)}
	b.lastLayout.Store(l)
	return l
}

// withSocketMasks returns the plan with a mask over each socket that the profile
// leaves visible but refuses connections to.
func (l *layout) withSocketMasks(sockets []string) mounts.Plan {
	if len(sockets) == 0 {
		return l.plan
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var masks []mounts.Mount
	refused := map[string]bool{}
	for _, name := range sockets {
		var known bool
		refused[name], known = l.refused[name]
		if !known {
			refused[name] = l.policy.Access(l.profile, name) == policy.ReadOnly && !l.policy.Decide(l.profile, policy.Action{Op: policy.OpConnect, Path: name}).Allowed
		}
		if refused[name] {
			masks = append(masks, mounts.Mount{Kind: mounts.Mask, Path: name, Source: name})
		}
	}
	l.refused = refused
	return l.plan.With(masks...)
}
