package run

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/usage"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// The next sample is due before a command that takes memory at fastestGrowth, in bytes a second, could reach the limit.
const (
	fastestGrowth            = 4 << 30
	minInterval, maxInterval = 50 * time.Millisecond, time.Second
)

// Commands that have not grown noticeably for steadyAfter, as an idle server or daemon, get maxInterval.
const (
	noticeable  = 1 << 20
	steadyAfter = 10 * time.Second
)

// memoryLimit keeps the memory of a session's commands within a limit, by ending the largest.
type memoryLimit struct {
	limit int64
	work  *work
	// ended is told of a command just before it is killed.
	ended func(use usage.Total)
	wake  chan struct{}
	done  atomic.Bool
}

// limitMemory samples in a goroutine of its own, since a task of the loop can keep the others waiting.
func (r *run) limitMemory() error {
	limit := r.Limits.Memory
	switch {
	case limit == 0:
		return nil
	case r.program.agent != nil && !r.program.launch.Routed:
		return fmt.Errorf("%s does not send its commands through nd7-exec as it was started, so nd7 cannot limit their memory", r.program.agent.Spec.Title)
	case usage.Of(proc.Job{{PID: os.Getpid()}}).Memory == 0:
		return errors.New("this system does not tell nd7 the memory of a process, so nd7 cannot limit it")
	}
	m := &memoryLimit{limit: limit, work: r.work, wake: make(chan struct{}, 1)}
	m.ended = func(use usage.Total) {
		r.requests.endedCommand(use.Largest.Name, fmt.Sprintf("its command had %s, and the session's may have %s together (--memory), so nd7 has killed it",
			humanize.IBytes(uint64(use.Memory)), humanize.IBytes(uint64(limit))))
	}
	r.work.onBegin = append(r.work.onBegin, m.poke)
	if r.session.Backend.Profiles { // There is no broker to report a command, so nd7-exec leaves a file.
		dir := r.Host.Store.CommandsDir(r.session.PID)
		r.loop.Add(func(t *loop.Task) {
			t.WatchEntries(dir)
			m.poke()
		})
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	go m.watch()
	r.atEnd(func() {
		m.done.Store(true)
		m.poke()
	})
	return nil
}

func (m *memoryLimit) poke() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// watch sleeps without a timer while no command runs.
func (m *memoryLimit) watch() {
	// least is the least room that the commands have left since lastGrowth.
	var least int64
	var lastGrowth time.Time
	var next <-chan time.Time
	for !m.done.Load() {
		select {
		case <-m.wake:
			least = math.MaxInt64
			time.Sleep(minInterval) // Most commands have ended by then.
		case <-next:
		}
		jobs, working := m.work.jobs()
		if !working { // A look can miss a daemon while it forks, and no later event would tell of that.
			time.Sleep(minInterval)
			jobs, working = m.work.jobs()
		}
		room := m.sample(jobs)
		if room < least-noticeable {
			least, lastGrowth = room, time.Now()
		}
		switch {
		case !working:
			next = nil
		case time.Since(lastGrowth) > steadyAfter:
			least, next = room, time.After(maxInterval)
		default:
			next = time.After(min(max(time.Duration(float64(room)/fastestGrowth*float64(time.Second)), minInterval), maxInterval))
		}
	}
}

// sample ends the largest of some commands if they are beyond the limit together. It returns how many more bytes they can have.
func (m *memoryLimit) sample(jobs []proc.Job) (room int64) {
	room = m.limit - usage.AtMost(slices.Concat(jobs...)).Memory
	if room >= 0 {
		return room
	}
	type measured struct {
		usage.Total
		job proc.Job
	}
	var all []measured
	room = m.limit
	for _, job := range jobs {
		all = append(all, measured{usage.Of(job), job})
		room -= all[len(all)-1].Memory
	}
	if room < 0 {
		largest := slices.MaxFunc(all, func(a, b measured) int { return cmp.Compare(a.Memory, b.Memory) })
		m.ended(largest.Total)
		kill(largest.job)
	}
	return room
}

// kill returns once the processes have given their memory back, so that the next sample does not end another command for it.
func kill(job proc.Job) {
	job.Signal(syscall.SIGSTOP) // No shell goes on to its next command meanwhile.
	job = job.Now()
	job.Signal(syscall.SIGKILL)
	for deadline := time.Now().Add(maxInterval); job.Running() && time.Now().Before(deadline); {
		time.Sleep(minInterval / 10)
	}
}

// endedCommand is told of a command that nd7 kills for its memory.
func (h *requests) endedCommand(largest, reason string) {
	refusal := hint.Refusal{Action: policy.Action{Op: hint.OpMemory, Service: largest}, Reason: reason}
	h.recorder.Refused(auditlog.ND7, refusal)
	what := "refused to " + refusal.What() + ": " + reason
	h.tellModel("nd7 " + what + ". Do not repeat it as it was: use less memory, as with fewer parallel jobs, or tell the user.")
	if h.canPrint() {
		h.report.Printf("%s", what)
	}
}
