// Package series takes the checkpoints of a running session: one at its start, one before and after each tool call, and one at its end.
// It also records when and where the session was at work.
package series

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var (
	errInterrupted = errors.New("it was interrupted")
	errTooMany     = fmt.Errorf("it has taken %d", maxBetween)
	errStoreFull   = errors.New("the store is full (undo_max_size in the config)")
)

// Series is a session's checkpoints. A nil Series takes none.
type Series struct {
	*control.Session
	report *report.Report
	limits checkpoint.Limits
	quiet  bool
	// stop is nil until the first checkpoint has been taken. It ends the work in the background.
	stop func()
	// jobs are run between two checkpoints, until over is closed.
	jobs chan func(context.Context)
	over chan struct{}
	// gaps say what undo does not cover of the live grants.
	gaps []ui.Note
	// first has each root as it was when it was first read, so it also has those that were granted later.
	first, last *checkpoint.Checkpoint
	// hiddenAtStart are the hidden paths of first that existed.
	hiddenAtStart []string
	// since is when the latest scan was begun that found the project as last has it. It is zero if a checkpoint has failed since.
	since time.Time
	// between counts those that it has saved in the background.
	between int
	// failure is empty, or gives the first reason that one of those was not taken.
	failure  []ui.Note
	activity *Activity
	// due fires when next is to be taken.
	due *time.Timer

	mu sync.Mutex
	// next is nil or the label of the checkpoint that is due, and taking that of the one that is being taken.
	next, taking *checkpoint.Checkpoint
	// ended is when the last call ended.
	ended time.Time
}

// New returns a series that has not started. A quiet one prints only warnings.
func New(s *control.Session, r *report.Report, limits checkpoint.Limits, quiet bool) *Series {
	c := &Series{Session: s, report: r, limits: limits, quiet: quiet, due: time.NewTimer(0)}
	c.jobs, c.over = make(chan func(context.Context)), make(chan struct{})
	record := func(span checkpoint.Span) error { return s.Checkpoints().Record(s.Project, s.ID, span) }
	c.activity = &Activity{project: s.Project, real: s.Real, record: record, schedule: c, now: safefile.Now, room: checkpoint.MaxActivitySize}
	return c
}

// Activity returns what must be told of the session's work, so that checkpoints become due.
func (c *Series) Activity() *Activity {
	if c == nil {
		return nil
	}
	return c.activity
}

// Watch begins to record the session's work, if the first checkpoint has been taken. The program is about to start.
func (c *Series) Watch(s Subject) {
	if c == nil || c.stop == nil {
		return
	}
	c.activity.mu.Lock()
	defer c.activity.mu.Unlock()
	c.activity.Subject = s
	c.activity.begin()
}

// take scans the project, as the next of the series. It returns the store still open.
func (c *Series) take(ctx context.Context, occasion checkpoint.Occasion, o checkpoint.ScanOptions) (*checkpoint.Store, *checkpoint.Checkpoint, error) {
	store, err := c.Checkpoints().Open(ctx, c.Project)
	if err != nil {
		return nil, nil, err
	}
	// A scan leaves out the files that do not fit, but stores every directory's list of entries.
	if o.Background && store.Size() > c.limits.Size {
		store.Close()
		return nil, nil, errStoreFull
	}
	taken, err := store.Scan(ctx, o)
	if err != nil {
		store.Close()
		return nil, nil, err
	}
	taken.Session, taken.PID, taken.Name = c.ID, c.PID, c.Name
	taken.Occasion = occasion
	if !c.since.IsZero() {
		taken.Follows, taken.Since = c.last.Number, c.since
	}
	return store, taken, nil
}

// takeInForeground saves a checkpoint that the user waits for. Ctrl-C ends it.
func (c *Series) takeInForeground(occasion checkpoint.Occasion, o checkpoint.ScanOptions) (*checkpoint.Store, *checkpoint.Checkpoint, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	o.Files = new(atomic.Int64)
	if !c.quiet {
		defer c.report.Progress(func() string { return "taking a checkpoint for undo: " + ui.Count(int(o.Files.Load()), "file") })()
	}
	store, taken, err := c.take(ctx, occasion, o)
	if errors.Is(err, checkpoint.ErrNoRoom) {
		c.prune(ctx, true)
		o.Whole = false
		store, taken, err = c.take(ctx, occasion, o)
	}
	if err != nil && ctx.Err() != nil {
		return nil, nil, errInterrupted
	}
	if err != nil {
		return nil, nil, err
	}
	if err := store.Save(taken); err != nil {
		store.Close()
		return nil, nil, err
	}
	return store, taken, nil
}

// prune gives up at once if another session is taking a checkpoint.
func (c *Series) prune(ctx context.Context, thorough bool) {
	_, _ = c.Checkpoints().Prune(ctx, c.Project, checkpoint.PruneOptions{Limits: c.limits, Running: c.Runs, Thorough: thorough})
}

// namedSkips is how many of the paths that undo does not cover are named.
const namedSkips = 5

// Start takes the first checkpoint, of what a policy lets the session change.
// It fails only if the user interrupts it: after any other failure the session goes on without undo.
func (c *Series) Start(p *policy.Policy) error {
	if c == nil {
		return nil
	}
	store, first, err := c.takeInForeground(checkpoint.Start, checkpoint.ScanOptions{Scope: c.scope(p), Limit: c.limits.Size, Whole: true})
	if errors.Is(err, errInterrupted) {
		return fmt.Errorf("the first checkpoint was not taken, because %w; --undo=false starts without one", err)
	}
	if err != nil {
		close(c.over)
		c.report.Warn(c.report.Logged("undo is off for this session: " + ui.AsNote(err).Text))
		return nil
	}
	c.first, c.last, c.since = first, first, first.Time
	if first.SkipCount > 0 {
		say := c.report.Warn
		if first.Skips[0].Reason == checkpoint.Rebuildable.String() { // Those come last, so there is nothing else.
			say = c.report.Note
		}
		say(ui.Notef("undo does not cover %s", DescribeSkips(first, namedSkips)))
	}
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { c.follow(ctx) })
	background.Go(func() {
		defer lazy.FreeMemory()
		_ = store.Sync(first) // It outlasts all but a loss of power without this.
		store.Scrub(ctx)
		store.Close()
		c.prune(ctx, false)
		c.Checkpoints().Expire(ctx, c.ageLimit, c.Runs)
	})
	c.stop = func() {
		cancel()
		background.Wait()
		close(c.over)
		c.failure = append(c.failure, c.gaps...)
		if err := c.activity.failure; err != nil {
			c.failure = append(c.failure, c.report.Logged("`nd7 undo` may take some of this session's changes for yours, and `--all` undoes those too: "+ui.AsNote(err).Text))
		}
	}
	return nil
}

// ageLimit returns that of any project. A config that cannot be read expires nothing.
func (c *Series) ageLimit(project string) time.Duration {
	settings, err := config.ForUndo(c.Machine, project)
	if err != nil {
		return 1<<63 - 1
	}
	return settings.UndoLimits().Age
}
