package run

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
)

const (
	// A server has stayed up after staysUp. It takes staysUpInCall while the agent waits for a command, which may be a test.
	staysUp, staysUpInCall = 3 * time.Second, 20 * time.Second
	// nd7 looks for a server ever more rarely after a command has begun.
	firstLook, rarestLook = time.Second, 10 * time.Second
	// startUp is how long nd7 looks for a server of a program that is no agent, and that may be idle afterwards.
	startUp = 2 * time.Minute
	// firstEphemeralPort begins the range from which a new network namespace serves a request for any free port, as tests make.
	firstEphemeralPort = 32768
)

// servers offers the user the port of each server that stays up in a session's network namespace.
// The kernel has no event for a new listener, so it looks while a command runs.
type servers struct {
	work *work
	// inCall reports whether the agent is waiting for a command.
	inCall func() bool
	offer  func(port uint16)
	// began is when the last command did.
	began atomic.Pointer[time.Time]
	// since has when each port that is listening was first seen.
	since   map[uint16]time.Time
	offered map[uint16]bool
}

func (r *run) watchServers() error {
	if !r.session.Backend.PrivateNetwork || r.Host.Trial {
		return nil
	}
	s := &servers{work: r.work, since: map[uint16]time.Time{}, offered: map[uint16]bool{}, offer: r.requests.offerPort}
	s.inCall = func() bool { return r.program.agent != nil && r.recorder.Calling() && r.work.running.Load() > 0 }
	task := r.loop.Add(s.look)
	r.work.onBegin = append(r.work.onBegin, func() {
		s.began.Store(new(time.Now()))
		task.Wake()
	})
	return nil
}

func (s *servers) look(t *loop.Task) {
	began := s.began.Load()
	if began == nil {
		return
	}
	age := time.Since(*began)
	if age < firstLook && len(s.since) == 0 { // Most commands have ended by then.
		t.After(firstLook - age)
		return
	}
	jobs, working := s.work.jobs()
	ports := slices.DeleteFunc(slices.Concat(jobs...).Listening(), func(port uint16) bool { return port >= firstEphemeralPort || s.offered[port] })
	maps.DeleteFunc(s.since, func(port uint16, _ time.Time) bool { return !slices.Contains(ports, port) })
	for _, port := range ports {
		if s.since[port].IsZero() {
			s.since[port] = time.Now()
		}
		if up := time.Since(s.since[port]); up >= staysUpInCall || (up >= staysUp && !s.inCall()) {
			s.offered[port] = true
			go s.offer(port)
		}
	}
	switch {
	case len(s.since) > 0:
		t.After(firstLook)
	case working && (s.work.isAgent || s.work.running.Load() > 0 || age < startUp):
		t.After(min(max(age/4, firstLook), rarestLook))
	}
}
