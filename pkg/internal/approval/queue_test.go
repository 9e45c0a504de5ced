package approval

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
)

// fixture is both the user and the session.
type fixture struct {
	*Queue
	mu sync.Mutex
	// answer is what the user says after a second. With None they say nothing.
	answer    Answer
	prompts   int
	granted   map[string]bool
	failure   error
	lastEnter time.Time
}

func inBubble(t *testing.T, answer Answer, test func(*testing.T, *fixture)) {
	dir := In(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{answer: answer, granted: map[string]bool{}}
		f.Queue = NewQueue(dir, f, f, Timeout)
		test(t, f)
	})
}

func (f *fixture) Available() bool          { return true }
func (f *fixture) LastEnter() time.Time     { return f.lastEnter }
func (f *fixture) Asked(Request)            {}
func (f *fixture) Answered(Request, Answer) {}

func (f *fixture) Prompt(ctx context.Context, _ Request) Answer {
	f.mu.Lock()
	f.prompts++
	answer := f.answer
	f.mu.Unlock()
	time.Sleep(time.Second)
	if answer == None {
		<-ctx.Done()
	}
	return answer
}

func (f *fixture) Apply(r Request, _ Answer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.granted[r.key()] = f.failure == nil
	return f.failure
}

func (f *fixture) Has(r Request) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return r.Operation == nil && f.granted[r.key()]
}

func (f *fixture) expect(t *testing.T, r Request, answer Answer, prompts, pending int) {
	t.Helper()
	got := f.Submit(r)
	synctest.Wait()
	if listed := len(f.dir.List()); got != answer || f.prompts != prompts || listed != pending {
		t.Errorf("got %s after %d prompts with %d pending, want %s, %d and %d", got, f.prompts, listed, answer, prompts, pending)
	}
}

func host(n int) Request { return Request{Grants: grant.Of(grant.Host, fmt.Sprintf("h%d.example", n))} }

func TestRepeatsShareOnePrompt(t *testing.T) {
	inBubble(t, Yes, func(t *testing.T, f *fixture) {
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() {
				if answer := f.Submit(host(1)); answer != Yes {
					t.Errorf("a repeat got %s", answer)
				}
			})
		}
		clients.Wait()
		for n := 2; n < 10; n++ { // A yes does not count towards the rate limit.
			f.expect(t, host(n), Yes, n, 0)
		}
	})
}

func TestANoIsRememberedAndLimitsTheRate(t *testing.T) {
	inBubble(t, No, func(t *testing.T, f *fixture) {
		f.expect(t, host(1), No, 1, 0)
		f.expect(t, host(1), No, 1, 0)
		f.expect(t, host(2), No, 2, 0)
		f.expect(t, host(3), No, 3, 0)
		f.expect(t, host(4), None, 3, 1)
		time.Sleep(ratePeriod)
		f.expect(t, host(4), No, 4, 0)
	})
}

func TestANoAlsoCoversTheSameGrantWithARestart(t *testing.T) {
	restarting := func(n int) Request { return Request{Grants: host(n).Grants, Restart: true} }
	inBubble(t, No, func(t *testing.T, f *fixture) {
		f.expect(t, host(1), No, 1, 0)
		f.expect(t, restarting(1), No, 1, 0)
		f.expect(t, restarting(2), No, 2, 0)
		f.answer = Yes
		f.expect(t, host(2), Yes, 3, 0)
	})
}

func TestStopEndsThePromptsAndAFloodIsBounded(t *testing.T) {
	inBubble(t, Stop, func(t *testing.T, f *fixture) {
		f.expect(t, host(0), No, 1, 0)
		time.Sleep(time.Hour)
		for n := 1; n <= 2*maxPending; n++ {
			f.expect(t, host(n), None, 1, min(n, maxPending))
		}
	})
}

func TestAnUnansweredRequestStaysPendingUntilTheUserIsBack(t *testing.T) {
	inBubble(t, None, func(t *testing.T, f *fixture) {
		began := time.Now()
		f.expect(t, host(1), None, 1, 1)
		f.expect(t, host(1), None, 1, 1)
		if waited := time.Since(began); waited != 2*time.Minute {
			t.Errorf("the two waited %v on the test's clock", waited)
		}
		f.answer = Yes
		f.lastEnter = time.Now().Add(time.Second)
		f.expect(t, host(1), Yes, 2, 0)
	})
}

func TestAnAnswerFromOutsideEndsTheWait(t *testing.T) {
	for _, want := range []Answer{Yes, No} {
		inBubble(t, None, func(t *testing.T, f *fixture) {
			time.AfterFunc(5*time.Second, func() {
				if want == Yes {
					_ = f.Apply(host(1), Yes)
				}
				_ = f.dir.Remove(1)
				f.Sync()
			})
			f.expect(t, host(1), want, 1, 0)
		})
	}
}

func TestAGrantThatFailsIsNoYes(t *testing.T) {
	inBubble(t, Yes, func(t *testing.T, f *fixture) {
		f.failure = errors.New("the port is in use")
		f.expect(t, host(1), None, 1, 1)
	})
}

func TestOneYesLetsOneOperationThrough(t *testing.T) {
	for lasts, want := range map[bool]int{false: 3, true: 1} {
		inBubble(t, Yes, func(t *testing.T, f *fixture) {
			var waiting sync.WaitGroup
			for range 3 {
				waiting.Go(func() {
					if answer := f.Consent(t.Context(), proxy.Operation{Does: "merge", Lasts: lasts}); answer != Yes {
						t.Errorf("got the answer %s", answer)
					}
				})
			}
			waiting.Wait()
			if f.prompts != want {
				t.Errorf("three requests that last (%v) brought %d prompts", lasts, f.prompts)
			}
		})
	}
}
