package agent

import "slices"

// maxCalls bounds the calls that are followed at once.
const maxCalls = 256

// Calls are the tool calls that can write, and that have begun and not ended. Each has a value of its follower's.
// The zero value has none.
type Calls[T any] struct{ open []openCall[T] }

type openCall[T any] struct {
	id, subject string
	tool        Tool
	value       T
}

// MayWrite reports whether the request is about a tool that can change files.
func (r Request) MayWrite() bool { return r.Tool == ShellTool || r.Writes }

// Len returns how many calls are running.
func (c *Calls[T]) Len() int { return len(c.open) }

// Values returns the values of the running calls, the oldest first.
func (c *Calls[T]) Values() (values []T) {
	for _, call := range c.open {
		values = append(values, call.value)
	}
	return values
}

// Begin adds the call of a BeforeCommand event. If there are too many, it returns one that it has given up on.
func (c *Calls[T]) Begin(r Request, value T) (lapsed []T) {
	c.open = append(c.open, openCall[T]{r.CallID, r.Text + r.File, r.Tool, value})
	if len(c.open) > maxCalls {
		return []T{c.remove(0)}
	}
	return nil
}

// End removes the call of an AfterTool event. Of the calls of an agent that gives them
// no ids, it takes the oldest with the same command or file, or else the oldest of the same class.
func (c *Calls[T]) End(r Request) (value T, found bool) {
	similar := func(call openCall[T]) bool { return call.id == r.CallID && call.tool == r.Tool }
	i := slices.IndexFunc(c.open, func(call openCall[T]) bool { return similar(call) && call.subject == r.Text+r.File })
	if i < 0 {
		i = slices.IndexFunc(c.open, similar)
	}
	if i < 0 {
		return value, false
	}
	return c.remove(i), true
}

// Lapse removes the calls that an event shows to be over. They were refused or interrupted, and have had no end.
func (c *Calls[T]) Lapse(r Request) (lapsed []T) {
	c.open = slices.DeleteFunc(c.open, func(call openCall[T]) bool {
		over := r.Event == UserPrompt || r.Event == AfterTurn || (r.Event == AfterBatch && slices.Contains(r.Batch, call.id))
		if over {
			lapsed = append(lapsed, call.value)
		}
		return over
	})
	return lapsed
}

func (c *Calls[T]) remove(i int) T {
	value := c.open[i].value
	c.open = slices.Delete(c.open, i, i+1)
	return value
}
