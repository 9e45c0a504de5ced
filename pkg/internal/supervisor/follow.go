package supervisor

import (
	"os"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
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

// controlRequest is what is sent on the control socket. The grants are in the record, so nothing
// in it can widen a session. Unless it prepares or cancels, it asks the session to act on its record.
type controlRequest struct {
	Prepare *preparation
	// Commit names the preparation whose grant the record now has, and Cancel one whose grant has failed.
	Commit, Cancel string
}

// controlReply is the answer.
type controlReply struct {
	// Prepared is false in the answer of an earlier nd7, which knows no preparations.
	Prepared bool
	// Exposed names the variables in which the session has a prepared secret's value already.
	Exposed  []string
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
func (f *follower) publish(always bool) (reply controlReply) {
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
func (f *follower) start(socket string, grants *preparer) (stop func(), err error) {
	f.published, _ = f.read()
	control, err := channel.Serve(socket, func(pid int, request controlRequest) controlReply {
		switch {
		// On an old kernel a session without namespaces can reach this socket.
		case pid != os.Getpid() && proc.Descends(pid, os.Getpid()):
			return controlReply{Err: "a session cannot change its own grants"}
		case request.Prepare != nil:
			exposed, err := grants.prepare(*request.Prepare)
			if err != nil {
				return controlReply{Err: err.Error()}
			}
			return controlReply{Prepared: true, Exposed: exposed}
		case request.Cancel != "":
			grants.drop(request.Cancel)
			return controlReply{}
		}
		defer grants.drop(request.Commit)
		grants.commit(request.Commit)
		return f.publish(true)
	})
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
