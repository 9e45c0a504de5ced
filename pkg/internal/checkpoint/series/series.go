// Package series takes the checkpoints of a running session: one at its start, one after each tool call, and one at its end.
package series

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// maxBetween is how many checkpoints a session keeps between its first and its last.
const maxBetween = 200

var (
	errInterrupted = errors.New("it was interrupted")
	errStoreFull   = errors.New("the store is full (undo_max_size in the config)")
)

// Series is a session's checkpoints. A nil Series takes none.
type Series struct {
	*control.Session
	report *report.Report
	limits checkpoint.Limits
	quiet  bool
	// stop is nil until the first checkpoint has been taken. It ends the work in the background.
	stop        func()
	first, last *checkpoint.Checkpoint
	// hiddenAtStart are the hidden paths of first that existed.
	hiddenAtStart []string
	// between are the numbers of those that it has taken in the background.
	between []int
	// failure is empty, or gives the first reason that one of those was not taken.
	failure []ui.Note
	// wanted has a value when next is due. begun counts the commands that have begun.
	wanted chan struct{}
	begun  atomic.Int64

	mu   sync.Mutex
	next checkpoint.Checkpoint
	// begunBefore is begun as it was when next became due.
	begunBefore int64
}

// New returns a series that has not started. A quiet one prints only warnings.
func New(s *control.Session, r *report.Report, limits checkpoint.Limits, quiet bool) *Series {
	return &Series{Session: s, report: r, limits: limits, quiet: quiet, wanted: make(chan struct{}, 1)}
}

// Observe is told of the agent's hook events. It never waits.
func (c *Series) Observe(request agent.Request) {
	if c == nil {
		return
	}
	next := checkpoint.Checkpoint{Occasion: checkpoint.Command, Command: request.Text}
	switch {
	case request.Event == agent.BeforeCommand:
		c.begun.Add(1)
		return
	case request.Event == agent.UserPrompt:
		next = checkpoint.Checkpoint{Occasion: checkpoint.Prompt}
	case request.Event != agent.AfterTool || request.Tool == agent.ReadTool:
		return
	case request.Tool != agent.ShellTool && request.File == "":
		return
	case request.Tool != agent.ShellTool:
		next.Command = "(an edit of " + strings.TrimPrefix(request.File, c.Project+"/") + ")"
	}
	const maxCommand = 1000
	next.Command = next.Command[:min(len(next.Command), maxCommand)]
	c.mu.Lock()
	defer c.mu.Unlock()
	next.Time = time.Now()
	c.next = next
	c.begunBefore = c.begun.Load()
	select {
	case c.wanted <- struct{}{}:
	default:
	}
}

// take scans the project, and saves the result under a label. It returns the store still open.
func (c *Series) take(ctx context.Context, label checkpoint.Checkpoint, o checkpoint.ScanOptions) (*checkpoint.Store, *checkpoint.Checkpoint, error) {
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
	taken.Session, taken.PID = c.ID, c.PID
	taken.Occasion, taken.Command = label.Occasion, label.Command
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
	store, taken, err := c.take(ctx, checkpoint.Checkpoint{Occasion: occasion}, o)
	if errors.Is(err, checkpoint.ErrNoRoom) && c.prune(ctx, true) {
		store, taken, err = c.take(ctx, checkpoint.Checkpoint{Occasion: occasion}, o)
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

// prune reports whether it has freed anything. It gives up at once if another session is taking a checkpoint.
func (c *Series) prune(ctx context.Context, thorough bool) bool {
	pruned, err := c.Checkpoints().Prune(ctx, c.Project, checkpoint.PruneOptions{Limits: c.limits, Running: c.Runs, Thorough: thorough})
	return err == nil && pruned.After < pruned.Before
}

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
	if errors.Is(err, checkpoint.ErrNoRoom) {
		err = fmt.Errorf("the project does not fit in its store, which can take %s (undo_max_size in the config) if the disk has room", humanize.IBytes(uint64(c.limits.Size)))
	}
	if err != nil {
		c.report.Warn(c.report.Logged("undo is off for this session: " + ui.AsNote(err).Text))
		return nil
	}
	c.first, c.last = first, first
	if first.SkipCount > 0 {
		c.report.Note(ui.Notef("undo does not cover %s", DescribeSkips(first, 3)))
	}
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { c.follow(ctx) })
	background.Go(func() {
		defer lazy.FreeMemory()
		_ = store.Sync(first) // It outlasts all but a loss of power without this.
		store.Close()
		c.prune(ctx, false)
		c.Checkpoints().Expire(ctx, c.ageLimit, c.Runs)
	})
	c.stop = func() {
		cancel()
		background.Wait()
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

// follow takes a checkpoint whenever one is due. One serves all that became due while the last was taken.
func (c *Series) follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wanted:
		}
		if err := c.takeInBackground(ctx); err != nil && c.failure == nil && ctx.Err() == nil {
			c.failure = []ui.Note{c.report.Logged("some checkpoints of this session were not taken: " + ui.AsNote(err).Text)}
		}
		lazy.FreeMemory()
	}
}

// takeInBackground leaves a quarter of the store for the last checkpoint.
func (c *Series) takeInBackground(ctx context.Context) error {
	// A checkpoint would only slow down commands that follow each other at once, and show none of them whole.
	const pause = 10 * time.Millisecond
	time.Sleep(pause)
	c.mu.Lock()
	label, begunBefore := c.next, c.begunBefore
	early := time.Since(label.Time) < pause || c.begun.Load() != begunBefore
	c.mu.Unlock()
	if early { // The end of that later command makes another one due.
		return nil
	}
	store, taken, err := c.take(ctx, label, checkpoint.ScanOptions{Scope: c.laterScope(), Base: c.first, Limit: c.limits.Size / 4 * 3, Background: true})
	if err != nil {
		return err
	}
	defer store.Close()
	taken.Overlapped = c.begun.Load() != begunBefore
	if label.Occasion == checkpoint.Command && slices.Equal(taken.Roots, c.last.Roots) {
		return nil
	}
	if err := store.Save(taken); err != nil {
		return err
	}
	c.last = taken
	c.between = append(c.between, taken.Number)
	if len(c.between) <= maxBetween {
		return nil
	}
	oldest := c.between[0]
	c.between = c.between[1:]
	return store.Forget(oldest)
}
