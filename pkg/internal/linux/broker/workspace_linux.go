package broker

import (
	"fmt"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/session"
)

// enterWorkspace shows a workspace at its origin's path. From then on the broker has each path as the session knows it.
func (b *broker) enterWorkspace() (err error) {
	if b.Workspace == nil {
		return nil
	}
	for i, dir := range b.HomeDirs {
		b.HomeDirs[i] = b.Workspace.InOrigin(dir)
	}
	aliases := map[string]string{}
	for at, file := range b.Aliases {
		aliases[b.Workspace.InOrigin(at)] = b.Workspace.InOrigin(file)
	}
	b.Aliases = aliases
	var mu sync.Mutex
	var outside, inside *session.Record
	read := b.record
	b.record = func() (*session.Record, error) {
		mu.Lock()
		defer mu.Unlock()
		record, err := read()
		if err != nil {
			return nil, err
		}
		if record != outside { // Callers take the same pointer for the same record.
			outside, inside = record, new(*record)
			inside.Policy = *record.Policy.AsInside()
			inside.Shell = record.Policy.Inside(record.Shell)
		}
		return inside, nil
	}
	b.originCovered, err = mounts.CoverOrigin(b.Workspace)
	return err
}

// checkOrigin ends the session if the origin's path no longer leads to the workspace, since the project itself could then be mounted.
// The calling thread must be in the broker's own mount namespace.
func (b *broker) checkOrigin() {
	if b.originCovered != nil && !b.originCovered() {
		b.fail(fmt.Errorf("the session was ended, because %s was moved, removed or replaced; its work is in %s", b.Workspace.Origin, b.Workspace.Dir))
	}
}
