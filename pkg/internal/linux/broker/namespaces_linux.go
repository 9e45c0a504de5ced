package broker

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/linux/inotify"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/sockets"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// settleTime is how long a new entry of a listing waits before running processes
// see it, so that the temporary file of a hidden one is gone by then.
const settleTime = 100 * time.Millisecond

// mountNamespaces holds the session's mount namespaces: the floor's, the one that
// all commands of the current policy share, and those of earlier policies that
// still have a process. It watches the host's files, and keeps each namespace in
// line with them.
type mountNamespaces struct {
	broker *broker
	host   *mounts.Host
	// moved receives a value after the moves have changed.
	moved chan struct{}
	// start is the policy with which the session started.
	start *policy.Policy

	reportMu sync.Mutex
	// reported are the moves that nd7 run was last told of.
	reported []policy.Move

	mu      sync.Mutex
	watcher *inotify.Watcher
	tracker mounts.Tracker
	search  *search
	state   hostState
	open    []*mountNamespace
	// shared is the one for new commands, or nil. floor is the running program's.
	shared, floor *mountNamespace
	// cachesChecked is the policy whose caches have been made since the last change, or nil.
	cachesChecked *policy.Policy
	// hostSockets is nil while sockets need no masks.
	hostSockets *sockets.Finder
	// settling is true while a timer waits to apply the deferred changes.
	settling, warned bool
}

// mountNamespace is the namespace of one profile of one version of the policy.
type mountNamespace struct {
	*mounts.Namespace
	*layout
	rulesets rulesetCache
	// started is the policy that a floor has without live grants, and followed the last whose grants it has been given.
	started, followed *policy.Policy
	// previous is the plan of its earlier policy while it is being changed to a new one, and otherwise nil.
	previous mounts.Plan
	// pending are the changed paths that it has not been updated for.
	pending []string
	// starting counts the children that have been promised it and may not have entered it yet.
	starting int
}

func newMountNamespaces(b *broker, host *mounts.Host, p *policy.Policy) *mountNamespaces {
	ns := &mountNamespaces{broker: b, host: host, watcher: inotify.New(), moved: make(chan struct{}, 1), start: p}
	ns.tracker.Workspace = b.Workspace
	ns.watcher.AddEntries(b.stateDir) // The record is there.
	ns.search = newSearch(p, ns.watcher)
	ns.readMatches([]string{"/"})
	ns.maskSocketsIfNeeded(p)
	go ns.followFiles()
	go ns.followMoves()
	go ns.closeUnused(b.children.reaped)
	return ns
}

// with calls start with a namespace that reflects every change made before this
// call. The namespace stays open until the returned function is called.
func (ns *mountNamespaces) with(p *policy.Policy, profile policy.Profile, start func(*mountNamespace) error) (release func(), err error) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n, err := ns.get(p, profile)
	if err == nil {
		err = start(n)
	}
	if err != nil {
		return nil, err
	}
	n.starting++
	return func() {
		ns.mu.Lock()
		defer ns.mu.Unlock()
		n.starting--
	}, nil
}

func (ns *mountNamespaces) get(p *policy.Policy, profile policy.Profile) (*mountNamespace, error) {
	ns.broker.layers.Refresh()
	ns.widenSearch(p)
	if err := ns.readSockets(); err != nil {
		return nil, err
	}
	if ns.watcher.Remote {
		ns.readMatches([]string{"/"})
	}
	ns.readChanges()
	// This waits for a command, so that it does not get in the way of the user's rm or mv.
	if ns.cachesChecked != p || ns.watcher.Remote {
		mounts.MakeCaches(p.InForce(profile))
		ns.readChanges()
		ns.cachesChecked = p
	}
	if n := ns.shared; n != nil && n.policy == p && n.profile == profile {
		if ns.watcher.Remote {
			n.pending = []string{"/"}
		}
		ns.update(n)
		if !n.Incomplete {
			return n, nil
		}
	}
	if profile == policy.Floor {
		p = p.AsStarted()
		p.Moves = nil // The broker knows them itself.
	}
	n, err := ns.build(p, profile)
	if err != nil {
		return nil, err
	}
	ns.open = append(ns.open, n)
	if profile == policy.Command {
		ns.shared = n
	} else {
		ns.floor, n.started = n, p
		ns.followGrants()
	}
	return n, nil
}

// build starts again if a file is replaced meanwhile.
func (ns *mountNamespaces) build(p *policy.Policy, profile policy.Profile) (*mountNamespace, error) {
	const tries = 10
	if _, err := ns.broker.layers.Mount(p); err != nil {
		return nil, err
	}
	n := &mountNamespace{layout: ns.broker.newLayout(p, profile)}
	for try := 1; ; try++ {
		var err error
		n.Namespace, err = ns.host.NewNamespace()
		if err != nil {
			return nil, err
		}
		err = ns.apply(n, []string{"/"}, false)
		if err == nil {
			return n, nil
		}
		n.Close()
		if !errors.Is(err, mounts.ErrReplaced) || try == tries {
			return nil, err
		}
	}
}

// apply watches before it mounts, so that a file replaced from then on is either mounted or noticed.
func (ns *mountNamespaces) apply(n *mountNamespace, changed []string, inUse bool) error {
	for _, name := range n.hidden {
		ns.watcher.Add(name)
		if slices.ContainsFunc(changed, func(dir string) bool { return policy.Linux.Within(name, dir) }) {
			ns.tracker.Add(name)
		}
	}
	ns.readMoves()
	moves := ns.state.moves
	for _, move := range moves {
		ns.watcher.Add(move.To)
		ns.tracker.AddMoved(move)
	}
	if n.refresh(ns.state, changed, ns.watcher) {
		changed = []string{"/"}
	}
	n.rulesets.invalidate(n.layout, changed)
	ns.warnIfPolling()
	return n.Apply(mounts.Update{
		Plan: n.plan, Previous: n.previous, Project: n.policy.Project, Changed: changed, InUse: inUse,
		Current: func() bool {
			ns.broker.checkOrigin()
			return slices.Equal(ns.tracker.Moves(), moves)
		},
	})
}

// update applies a namespace's pending changes. If it cannot, the session ends.
func (ns *mountNamespaces) update(n *mountNamespace) {
	const tries = 10
	for try := 1; len(n.pending) > 0; try++ {
		changed := n.pending
		n.pending = nil
		err := ns.apply(n, changed, true)
		if errors.Is(err, mounts.ErrReplaced) && try < tries {
			n.pending = []string{"/"}
		} else if err != nil {
			ns.broker.fail(fmt.Errorf("the session was ended, because a path that changed could not be remounted: %w", err))
		}
	}
}

func (ns *mountNamespaces) markChanged(paths ...string) {
	const maxPending = 256
	if len(paths) > 0 {
		ns.cachesChecked = nil
	}
	for _, n := range ns.open {
		n.pending = append(n.pending, paths...)
		if len(n.pending) > maxPending {
			n.pending = []string{"/"}
		}
	}
}

// readChanges updates at once each namespace in which a mount may have fallen off. The others are updated a little later.
func (ns *mountNamespaces) readChanges() {
	changed := ns.watcher.Read()
	matched := ns.readMatches(changed)
	ns.markChanged(slices.DeleteFunc(changed, func(name string) bool { return !ns.watcher.Added(name) })...)
	ns.followGrants()
	deferred := false
	for _, n := range ns.open {
		if matched || slices.ContainsFunc(n.pending, n.urgent) {
			ns.update(n)
		}
		deferred = deferred || len(n.pending) > 0
	}
	if deferred && !ns.settling {
		ns.settling = true
		time.AfterFunc(settleTime, ns.settle)
	}
}

func (ns *mountNamespaces) settle() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.settling = false
	for _, n := range ns.open {
		ns.update(n)
	}
}

// widenSearch looks for matches and sockets in the directories that a policy is the first to open.
func (ns *mountNamespaces) widenSearch(p *policy.Policy) {
	if opened := ns.search.widen(p); len(opened) > 0 {
		ns.readMatches(opened)
		ns.maskSocketsIfNeeded(p)
		ns.mustReadSockets()
	}
}

// readMatches reports whether a match of a pattern has come, gone or been replaced.
func (ns *mountNamespaces) readMatches(changed []string) bool {
	affected, err := ns.search.update(changed)
	if err != nil {
		ns.broker.fail(fmt.Errorf("the session was ended, because nd7 %w", err))
	}
	if len(affected) == 0 {
		return false
	}
	ns.state.matches = slices.Sorted(maps.Keys(ns.search.matches))
	for _, name := range affected {
		if ns.search.matches[name] {
			ns.tracker.AddMatch(name)
		}
	}
	ns.markChanged(affected...)
	return true
}

func (ns *mountNamespaces) readMoves() {
	if now := ns.tracker.Moves(); !slices.Equal(now, ns.state.moves) {
		ns.state.moves = now
		ns.markChanged("/")
		trySend(ns.moved, struct{}{})
	}
}

// followMoves has a goroutine of its own, so that no mask waits for nd7 run to read.
func (ns *mountNamespaces) followMoves() {
	for range ns.moved {
		ns.reportMoves()
	}
}

// reportMoves returns the moves that have been made before this call, once they have been sent to nd7 run.
func (ns *mountNamespaces) reportMoves() []policy.Move {
	ns.reportMu.Lock()
	defer ns.reportMu.Unlock()
	ns.mu.Lock()
	ns.readChanges()
	moves := policyMoves(ns.start, ns.state.moves)
	ns.mu.Unlock()
	if slices.Equal(moves, ns.reported) {
		return moves
	}
	var fields []string
	for _, m := range moves {
		fields = append(fields, ns.broker.Workspace.InCopy(m.From), ns.broker.Workspace.InCopy(m.To))
	}
	ns.broker.notify(wire.Moved, fields...)
	ns.reported = moves
	return moves
}

func (ns *mountNamespaces) followFiles() {
	for {
		ns.watcher.Wait()
		began := time.Now()
		ns.mu.Lock()
		ns.readChanges()
		polling := ns.watcher.Exhausted != nil
		ns.mu.Unlock()
		if polling { // Each poll searches all the directories of a pattern, which must not take a whole core.
			time.Sleep(10 * time.Since(began))
		}
	}
}

func (ns *mountNamespaces) warnIfPolling() {
	if ns.watcher.Exhausted != nil && !ns.warned {
		ns.warned = true
		fmt.Fprintf(os.Stderr, "nd7: inotify has run out (%v), so a protected path that you replace is noticed by running processes only after a delay; raise fs.inotify.max_user_watches and max_user_instances\n", ns.watcher.Exhausted)
	}
}

// closeUnused closes the namespaces of earlier policies once their processes have ended.
func (ns *mountNamespaces) closeUnused(reaped <-chan struct{}) {
	const debounce = 50 * time.Millisecond // One scan then serves a burst of exits.
	for range reaped {
		time.Sleep(debounce)
		for _, n := range ns.takeUnused() {
			n.rulesets.close()
			n.Close()
		}
	}
}

func (ns *mountNamespaces) takeUnused() (unused []*mountNamespace) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	retired := func(n *mountNamespace) bool { return n != ns.shared && n != ns.floor && n.starting == 0 }
	if !slices.ContainsFunc(ns.open, retired) {
		return nil
	}
	used, err := namespacesInUse()
	ns.open = slices.DeleteFunc(ns.open, func(n *mountNamespace) bool {
		drop := err == nil && retired(n) && !used[n.Inode]
		if drop {
			unused = append(unused, n)
		}
		return drop
	})
	return unused
}
