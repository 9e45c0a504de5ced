package supervisor

import (
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// pollInterval bounds how long an open connection outlives a revoke that nobody
// announced. New connections and commands always read the record first.
const pollInterval = 250 * time.Millisecond

// follower tells the parts of a running session when its record has changed.
type follower struct {
	read func() (*session.Record, error)

	// mu keeps an older record from being published after a newer one.
	mu          sync.Mutex
	published   *session.Record
	subscribers []subscriber
	stopped     bool
}

// subscriber gets the new policy, or nil if the record cannot be read. It returns the rules that it could not put into effect.
type subscriber func(*policy.Policy) []proxy.Failure

// syncReply is the answer on the control socket. The request is empty: the
// grants are in the record, so nothing that is sent can widen a session.
type syncReply struct {
	Failures []proxy.Failure
	Err      string
}

func (f *follower) policy() (*policy.Policy, error) {
	record, err := f.read()
	if err != nil {
		return nil, err
	}
	return &record.Policy, nil
}

func (f *follower) subscribe(s subscriber) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscribers = append(f.subscribers, s)
}

// publish tells the subscribers if the record has changed, or in any case if always is true.
func (f *follower) publish(always bool) (reply syncReply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	record, err := f.read()
	if f.stopped || (record == f.published && !always) {
		return reply
	}
	f.published = record
	var p *policy.Policy
	if err == nil {
		p = &record.Policy
	} else {
		reply.Err = err.Error()
	}
	for _, s := range f.subscribers {
		reply.Failures = append(reply.Failures, s(p)...)
	}
	return reply
}

// start follows the record until stop is called. A request on the socket is answered once the record is in effect.
func (f *follower) start(socket string) (stop func(), err error) {
	f.published, _ = f.read()
	control, err := channel.Serve(socket, func(int, struct{}) syncReply { return f.publish(true) })
	if err != nil {
		return nil, err
	}
	stopPolling := every(pollInterval, func() { f.publish(false) })
	return func() {
		_ = control.Close()
		stopPolling()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.stopped = true
	}, nil
}
