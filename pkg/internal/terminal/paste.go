package terminal

import (
	"bytes"
	"context"
	"time"

	"github.com/charmbracelet/x/ansi"
)

// A paste is passed on as it is if it is longer than maxHeld, or if its end has not come after a silence of pasteTimeout.
const (
	maxHeld      = 16 << 10
	pasteTimeout = time.Second
)

// PasteFilter returns what the session gets in place of the text of a paste. It may ask the user, and all other input waits for it.
//
// Only a paste between the terminal's marks comes here. The session can make the terminal send replies, but none of those has the marks.
type PasteFilter func(text string, ask func(context.Context, Question) rune) string

// FilterPastes sets the filter. It must be called before the first Resume.
func (r *Relay) FilterPastes(filter PasteFilter) { r.filter = filter }

// forward sends input to the session, in order. It holds a paste until that is whole, for the filter.
func (r *Relay) forward(data []byte) {
	r.hold(data)
	for r.filter != nil {
		before, rest, _ := bytes.Cut(r.held, []byte(ansi.BracketedPasteStart))
		r.send(before)
		r.held = r.held[len(before):]
		text, after, whole := bytes.Cut(rest, []byte(ansi.BracketedPasteEnd))
		if !whole && len(r.held) <= maxHeld {
			return
		}
		if !whole {
			break
		}
		r.held = after
		filtered := r.filter(string(text), func(ctx context.Context, q Question) rune { return r.ask(ctx, q, r.hold) })
		r.send([]byte(ansi.BracketedPasteStart + filtered + ansi.BracketedPasteEnd))
	}
	r.flush()
}

func (r *Relay) hold(data []byte) { r.held = append(r.held, data...) }

func (r *Relay) flush() {
	r.send(r.held)
	r.held = nil
}

// stalled fires once an unfinished paste has been held for too long.
func (r *Relay) stalled() <-chan time.Time {
	if len(r.held) == 0 {
		return nil
	}
	return time.After(pasteTimeout)
}
