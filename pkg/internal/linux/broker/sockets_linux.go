package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// maskSocketsIfNeeded starts to mask sockets, for good, once Landlock cannot refuse them all. An old one refuses none.
// A new one lets the rule of a writable directory cover what is mounted below it, as a part of the real /tmp is.
func (ns *mountNamespaces) maskSocketsIfNeeded(p *policy.Policy) {
	rules := p.InForce(policy.Command)
	belowWritable := func(r policy.Rule) bool {
		_, fromPreset := r.Source.Preset()
		return (r.Kind == policy.Close || (r.Kind == policy.Read && !fromPreset)) && slices.ContainsFunc(rules, func(above policy.Rule) bool {
			return (above.Kind == policy.Write || above.Kind == policy.Private) && above.Path != r.Path && policy.Linux.Within(r.Path, above.Path) && !safefile.IsRegular(r.Path)
		})
	}
	if ns.hostSockets == nil && (ns.broker.ABI < landlock.HasSockets || slices.ContainsFunc(rules, belowWritable)) {
		ns.hostSockets = ns.broker.hostSockets
		go ns.followSockets()
	}
}

func (ns *mountNamespaces) readSockets() error {
	if ns.hostSockets == nil {
		return nil
	}
	now, err := ns.hostSockets.Find(ns.search.outline)
	if err == nil && !slices.Equal(now, ns.state.sockets) {
		ns.state.sockets = now
		ns.markChanged("/")
	}
	return err
}

func (ns *mountNamespaces) mustReadSockets() {
	if err := ns.readSockets(); err != nil {
		ns.broker.fail(fmt.Errorf("the session was ended, because the sockets outside it cannot be listed: %w", err))
	}
}

// followSockets polls, because the kernel has no notification for a new socket.
func (ns *mountNamespaces) followSockets() {
	for range time.Tick(time.Second / 2) {
		ns.mu.Lock()
		ns.mustReadSockets()
		ns.readChanges()
		ns.mu.Unlock()
	}
}
