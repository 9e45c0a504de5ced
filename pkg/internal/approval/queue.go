package approval

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Timeout is how long a request waits for the user.
const Timeout = 2 * time.Minute

// Limits on what a session can put before the user.
const (
	// maxPending bounds the requests that are kept, and maxWaiting those that wait for the prompt.
	maxPending = 50
	maxWaiting = 8
	// After maxDeclined prompts without a yes within ratePeriod, new requests are only listed as pending.
	maxDeclined = 3
	ratePeriod  = time.Minute
)

// Prompter is the user at the session's terminal.
type Prompter interface {
	// Available reports whether the user can be asked now.
	Available() bool
	// Prompt returns the user's answer, or None if the context ends first.
	Prompt(context.Context, Request) Answer
	// LastEnter returns when the user last pressed Enter, as they do to give the agent more work.
	LastEnter() time.Time
}

// Session is what a Queue acts on.
type Session interface {
	// Apply gives the grants of a request that the user has approved.
	Apply(Request, Answer) error
	// Has reports whether the session has all that a request asks for.
	Has(Request) bool
	// Asked and Answered log a new request and its answer.
	Asked(Request)
	Answered(Request, Answer)
}

// Queue merges a session's requests, and puts them before the user one at a time.
type Queue struct {
	dir     Dir
	session Session
	// prompter is nil if the session has no terminal.
	prompter Prompter
	timeout  time.Duration
	// turn holds a value while a prompt is open.
	turn chan struct{}

	mu      sync.Mutex
	pending map[string]*entry
	refused map[string]bool
	// allowed has the operations whose yes has not been used up.
	allowed  map[string]bool
	lastID   int
	waiting  int
	declined []time.Time
	stopped  bool
	// agreed are the paths for which the user has said yes to a later restart.
	agreed []string
}

// entry is a pending request.
type entry struct {
	Request
	// wait is nil unless the request is waiting for the user.
	wait *wait
	// unanswered is when a prompt for it last closed without an answer, or zero.
	unanswered time.Time
	// applying is true from the user's yes until the grant has been made.
	applying bool
}

// wait is one attempt to ask the user. answer is set before done is closed.
type wait struct {
	cancel context.CancelFunc
	done   chan struct{}
	answer Answer
}

// NewQueue returns an empty queue. prompter is nil if the session has no terminal.
func NewQueue(dir Dir, session Session, prompter Prompter, timeout time.Duration) *Queue {
	return &Queue{
		dir: dir, session: session, prompter: prompter, timeout: timeout,
		turn: make(chan struct{}, 1), pending: map[string]*entry{}, refused: map[string]bool{}, allowed: map[string]bool{},
	}
}

// Add lists a request as pending, and does not prompt.
func (q *Queue) Add(r Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(r)
}

// add returns nil if the user has refused the request, or if there is no room for it.
func (q *Queue) add(r Request) *entry {
	if e := q.pending[r.key()]; e != nil || q.refused[r.key()] {
		return e
	}
	if len(q.pending) >= maxPending && !q.evict() {
		return nil
	}
	q.lastID++
	r.ID = q.lastID
	r.Time = time.Now()
	if q.dir.add(r) != nil { // The record could not take a grant either.
		return nil
	}
	q.session.Asked(r)
	e := &entry{Request: r}
	q.pending[r.key()] = e
	return e
}

// evict drops the oldest request that nothing waits for.
func (q *Queue) evict() bool {
	var oldest *entry
	for _, e := range q.pending {
		if e.wait == nil && (oldest == nil || e.ID < oldest.ID) {
			oldest = e
		}
	}
	if oldest == nil || q.dir.Remove(oldest.ID) != nil {
		return false
	}
	delete(q.pending, oldest.key())
	return true
}

// WouldWait reports whether Submit would wait for the user.
func (q *Queue) WouldWait(r Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.pending[r.key()]
	return (e != nil && e.wait != nil) || (!q.refused[r.key()] && q.mayPrompt(e))
}

// mayPrompt takes nil for a new request. One that went unanswered counts as refused until the user is back.
func (q *Queue) mayPrompt(e *entry) bool {
	if q.prompter == nil || q.waiting >= maxWaiting || !q.open() {
		return false
	}
	return e == nil || e.unanswered.IsZero() || q.prompter.LastEnter().After(e.unanswered)
}

// open reports whether the user is to be asked anything at present.
func (q *Queue) open() bool {
	q.declined = slices.DeleteFunc(q.declined, func(t time.Time) bool { return time.Since(t) >= ratePeriod })
	return !q.stopped && len(q.declined) < maxDeclined && q.prompter.Available()
}

// Submit asks the user if it can, and returns the answer.
func (q *Queue) Submit(r Request) Answer {
	q.Sync()
	q.mu.Lock()
	if allowed := q.allowed[r.key()]; allowed || q.refused[r.key()] {
		q.mu.Unlock()
		return YesIf(allowed)
	}
	var w *wait
	if e := q.add(r); e != nil {
		if e.wait == nil && q.mayPrompt(e) {
			q.begin(e)
		}
		w = e.wait
	}
	q.mu.Unlock()
	if w == nil {
		return None
	}
	<-w.done
	return w.answer
}

// Consent is Submit for an operation. Unless that lasts, one yes lets one request through, however many are waiting.
// If the context has ended by then, the yes is kept for the next attempt.
func (q *Queue) Consent(ctx context.Context, operation proxy.Operation) Answer {
	r := Request{Grants: []grant.Grant{}, Operation: &operation}
	for ctx.Err() == nil {
		if answer := q.Submit(r); answer != Yes || (ctx.Err() == nil && q.use(r)) {
			return answer
		}
	}
	return None
}

func (q *Queue) use(r Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	allowed := q.allowed[r.key()]
	if !r.Operation.Lasts {
		delete(q.allowed, r.key())
	}
	return allowed
}

func (q *Queue) begin(e *entry) {
	ctx, cancel := context.WithTimeout(context.Background(), q.timeout)
	w := &wait{cancel: cancel, done: make(chan struct{})}
	e.wait = w
	q.waiting++
	go func() {
		select {
		case q.turn <- struct{}{}:
			q.prompt(ctx, e, w)
			<-q.turn
		case <-ctx.Done():
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		if e.wait == w {
			q.wake(e, None)
		}
	}()
}

func (q *Queue) prompt(ctx context.Context, e *entry, w *wait) {
	q.Sync() // The answer to the previous prompt may have settled this one.
	q.mu.Lock()
	ask, agreed := e.wait == w && q.open(), q.hasAgreed(e.Request)
	q.mu.Unlock()
	if !ask {
		return
	}
	answer := Yes
	if !agreed {
		answer = q.prompter.Prompt(ctx, e.Request)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if e.wait != w { // It was answered from another terminal.
		return
	}
	request := e.Request
	if answer == Edit {
		request, answer = *e.ToEdit, Yes
	}
	q.session.Answered(request, answer)
	if answer.Granted() {
		e.applying = true
		q.mu.Unlock()
		err := q.session.Apply(request, answer)
		q.mu.Lock()
		e.applying = false
		if err == nil && request.RestartLater {
			q.agreed = append(q.agreed, request.paths()...)
		}
		if err == nil {
			q.settle(e, answer)
			return
		}
		answer = None
	}
	q.declined = append(q.declined, time.Now())
	q.stopped = q.stopped || answer == Stop
	if answer == None {
		e.unanswered = time.Now()
	} else {
		q.settle(e, No)
	}
}

// hasAgreed reports whether a request only takes to the agent's own tools what its commands have, by a yes that covered this.
func (q *Queue) hasAgreed(r Request) bool {
	paths := r.paths()
	r.Restart = false
	return r.Held == nil && len(paths) == len(r.Grants) && !slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(q.agreed, path) }) && q.session.Has(r)
}

func (q *Queue) settle(e *entry, answer Answer) {
	_ = q.dir.Remove(e.ID) // The directory goes with the session.
	delete(q.pending, e.key())
	if answer == Yes && e.Operation != nil {
		q.allowed[e.key()] = true
	}
	if answer == No {
		// A no to a grant is also a no to that grant with a restart. The reverse does not hold.
		wider := e.Request
		wider.Restart = true
		q.refused[e.key()] = true
		q.refused[wider.key()] = true
	}
	q.wake(e, answer)
}

func (q *Queue) wake(e *entry, answer Answer) {
	if w := e.wait; w != nil {
		e.wait = nil
		q.waiting--
		w.answer = answer
		w.cancel()
		close(w.done)
	}
}

// Withdraw drops a request that is no longer needed, and closes its prompt.
func (q *Queue) Withdraw(r Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.pending[r.key()]; e != nil && !e.applying {
		q.settle(e, None)
	}
}

// Sync settles the requests that `nd7 approve` has answered, and those that any grant has met.
func (q *Queue) Sync() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.pending {
		// A grant is made before its request is removed, so the two are read in the other order.
		removed := e.Held == nil && !q.dir.Has(e.ID)
		switch {
		case e.applying:
		case q.session.Has(e.Request), removed && safefile.Exists(q.dir.approvedPath(e.ID)):
			q.settle(e, Yes)
		case removed:
			q.settle(e, No)
		}
	}
}

// Close ends every wait, and asks nothing more.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	for _, e := range q.pending {
		q.wake(e, None)
	}
}
