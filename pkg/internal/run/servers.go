package run

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

const (
	// A server has stayed up after staysUp. It takes staysUpInCall while the agent waits for a command, which may be a test.
	staysUp, staysUpInCall = 3 * time.Second, 20 * time.Second
	// nd7 looks for a server ever more rarely after a command has begun.
	firstLook, rarestLook = time.Second, 10 * time.Second
	// startUp is how long nd7 goes on looking after a command, or after the start of a program that is no agent. What is left may be idle.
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
	// offer returns when the user has answered, or cannot. Its context ends if the server does.
	offer func(ctx context.Context, port uint16)
	// began is when the last command did, and lastRan when one was last seen to run.
	began   atomic.Pointer[time.Time]
	lastRan time.Time
	// up has the servers that were listening at the last look.
	up map[uint16]*server
	// settled has the ports that are not offered again.
	settled map[uint16]bool
}

type server struct {
	since time.Time
	// withdraw is nil until the server has been offered.
	withdraw context.CancelFunc
	answered atomic.Bool
}

func (r *run) watchServers() error {
	if !r.session.Backend.PrivateNetwork || r.Host.Trial {
		return nil
	}
	s := &servers{work: r.work, up: map[uint16]*server{}, settled: map[uint16]bool{}, offer: r.requests.offerPort}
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
	if age < firstLook && len(s.up) == 0 { // Most commands have ended by then.
		t.After(firstLook - age)
		return
	}
	jobs, working := s.work.jobs()
	s.follow(slices.Concat(jobs...).Listening())
	if s.work.running.Load() > 0 || began.After(s.lastRan) {
		s.lastRan = time.Now()
	}
	switch {
	case len(s.up) > 0:
		t.After(firstLook)
	case working && time.Since(s.lastRan) < startUp:
		t.After(min(max(age/4, firstLook), rarestLook))
	}
}

// follow offers each of the listening ports that has stayed up, and takes back the offer of one that has closed.
func (s *servers) follow(ports []uint16) {
	for port, known := range s.up {
		s.settled[port] = known.answered.Load()
		if s.settled[port] || !slices.Contains(ports, port) {
			delete(s.up, port)
		}
		if s.up[port] == nil && known.withdraw != nil {
			known.withdraw()
		}
	}
	for _, port := range ports {
		if port >= firstEphemeralPort || s.settled[port] {
			continue
		}
		found := cmp.Or(s.up[port], &server{since: time.Now()})
		s.up[port] = found
		if up := time.Since(found.since); found.withdraw == nil && (up >= staysUpInCall || (up >= staysUp && !s.inCall())) {
			var ctx context.Context
			ctx, found.withdraw = context.WithCancel(context.Background())
			go func() {
				s.offer(ctx, port)
				found.answered.Store(true)
			}()
		}
	}
}

// offerPort asks the user whether to open the port of a server inside, or else says how to.
func (h *requests) offerPort(ctx context.Context, port uint16) {
	request := approval.Request{Server: port, Grants: grant.Of(grant.Listen, strconv.Itoa(int(port)))}
	if e, ok := h.recorder.Explainer(); !ok || e.Meets(request) {
		return
	}
	defer context.AfterFunc(ctx, func() { h.Withdraw(request) })()
	note := ui.Notef("a server listens on port %d, which only the session reaches", port)
	if err := h.permits(request.Grants...); err != nil {
		note.Text += "; " + err.Error()
		h.tellModel("nd7: " + note.Text + ".")
	} else if answer := h.Submit(request); answer == approval.None && ctx.Err() == nil {
		note.Text += "; to open it"
		note = note.Hint(request.Command(h.session.PID))
		h.tellModel("nd7: " + note.Text + ", the user can run: " + note.Hints[0])
	} else {
		return
	}
	if h.canPrint() && h.user == nil && !h.quiet {
		h.report.Print(note)
	}
}

// showMovedPorts gives the user and the model the address that takes the place of the one that a server has printed.
func (h *requests) showMovedPorts(notes []ui.Note) {
	for _, note := range notes {
		h.tellModel("nd7: for the user, " + h.report.Logged(note.Text).Text + ".")
		go h.user.tell(note.Text)
	}
}
