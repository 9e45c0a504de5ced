package series

import (
	"context"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

const (
	// pause is how long a checkpoint waits after a call. It would only slow down calls that follow each other at once, and show none of them whole.
	pause = 10 * time.Millisecond
	// maxBetween is how many checkpoints a session takes between its first and its last.
	maxBetween = 5000
	// maxLabel bounds a checkpoint's Command.
	maxLabel = 1000
)

// atRest makes a checkpoint due at once, for an occasion that changes nothing. One that is due already serves for Idle.
func (c *Series) atRest(occasion checkpoint.Occasion) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &checkpoint.Checkpoint{Occasion: occasion}
	}
	if occasion != checkpoint.Idle {
		c.next.Occasion, c.next.Command = occasion, ""
	}
	c.due.Reset(0)
}

// atBegin makes a checkpoint due at once, so that it may save the user's changes before the call gets to them.
func (c *Series) atBegin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taking != nil {
		c.taking.Overlapped = true
	}
	if c.next == nil {
		c.next = &checkpoint.Checkpoint{Occasion: checkpoint.Idle}
	}
	c.next.Overlapped = true
	if time.Since(c.ended) < pause {
		c.due.Stop()
	} else {
		c.due.Reset(0)
	}
}

// atEnd makes a checkpoint due after a wait, in place of any that has not been begun.
func (c *Series) atEnd(label string, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next = &checkpoint.Checkpoint{Occasion: checkpoint.Command, Command: label[:min(len(label), maxLabel)]}
	c.ended = time.Now()
	c.due.Reset(wait)
}

// Settled reports whether every checkpoint that is due has been taken.
func (c *Series) Settled() bool {
	if c == nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.next == nil && c.taking == nil
}

// follow takes a checkpoint whenever one is due.
func (c *Series) follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case job := <-c.jobs:
			job(ctx)
			continue
		case <-c.due.C:
		}
		c.mu.Lock()
		label := c.next
		c.taking, c.next = label, nil
		c.mu.Unlock()
		if label == nil {
			continue
		}
		err := c.takeInBackground(ctx, label)
		if err != nil && ctx.Err() == nil { // Otherwise the last checkpoint takes its place.
			c.since = time.Time{}
		}
		if err != nil && c.failure == nil && ctx.Err() == nil {
			c.failure = []ui.Note{c.report.Logged("some checkpoints of this session were not taken: " + ui.AsNote(err).Text)}
		}
		c.mu.Lock()
		c.taking = nil
		c.mu.Unlock()
		lazy.FreeMemory()
	}
}

func (c *Series) takeInBackground(ctx context.Context, label *checkpoint.Checkpoint) error {
	if c.between == maxBetween {
		return errTooMany
	}
	store, taken, err := c.take(ctx, label.Occasion, checkpoint.ScanOptions{Scope: c.laterScope(), Base: c.first, Limit: c.limits.Size, Background: true})
	if err != nil {
		return err
	}
	defer store.Close()
	c.mu.Lock()
	taken.Command, taken.Overlapped = label.Command, label.Overlapped
	c.mu.Unlock()
	if taken.Overlapped && taken.Occasion == checkpoint.Command { // It may have changes of the next command's too.
		taken.Occasion, taken.Command = checkpoint.Idle, ""
	}
	// A command gets its label even if a checkpoint that overlapped it has all its changes already.
	wanted := taken.Occasion == checkpoint.Prompt || (taken.Occasion == checkpoint.Command && c.last.Overlapped)
	if wanted || !slices.EqualFunc(taken.Roots, c.last.Roots, sameContent) {
		if err := store.Save(taken); err != nil {
			return err
		}
		c.last = taken
		c.between++
	}
	c.since = taken.Time
	return nil
}

// sameContent leaves out the ctime, which a file changes that is created and removed again.
func sameContent(a, b checkpoint.Root) bool {
	a.Ctime = b.Ctime
	return a == b
}
