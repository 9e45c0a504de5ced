package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// boundaryTimeout is how long a command waits for nd7 run, which may be suspended. No rule depends on the answer.
const boundaryTimeout = 10 * time.Second

// boundary holds what nd7 run has been shown at the start or end of a command.
type boundary struct {
	answers chan []string

	mu     sync.Mutex
	record *session.Record
	moves  []policy.Move
	// files are those that nd7 run named in its last answer, and versions what they were before it was asked.
	files    []string
	versions []safefile.Version
}

// crossBoundary returns the record, once nd7 run has acted on it, on the moves of hidden files and on the changes to its files.
// Asking takes much longer than looking, so the broker asks only after a change.
func (b *broker) crossBoundary() (*session.Record, error) {
	record, err := b.record()
	if err != nil || !b.Boundaries {
		return record, err
	}
	last := &b.boundary
	last.mu.Lock()
	defer last.mu.Unlock()
	var moves []policy.Move
	if b.namespaces != nil {
		moves = b.namespaces.reportMoves()
	}
	versions := safefile.Versions(last.files...)
	if record == last.record && slices.Equal(moves, last.moves) && slices.Equal(versions, last.versions) {
		return record, nil
	}
	last.record, last.moves, last.versions = record, moves, versions
	if len(last.answers) > 0 { // It came too late.
		<-last.answers
	}
	b.notify(wire.Boundary)
	select {
	case last.files = <-last.answers:
	case <-time.After(boundaryTimeout):
	}
	return record, nil
}

func (last *boundary) answer(files []string) {
	select {
	case last.answers <- files:
	default:
	}
}
