package terminal

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// asking is a question on its way to the goroutine that has the input.
type asking struct {
	ctx context.Context
	Question
	answer chan rune
}

// Ask shows a question in a box and returns the key that answers it. It returns
// Dismissed if the context ends first, or if the user interrupts the session.
func (r *Relay) Ask(ctx context.Context, q Question) rune {
	if r.Name != "" {
		q.Title += " (" + r.Name + ")"
	}
	a := asking{ctx, q, make(chan rune, 1)}
	select {
	case r.questions <- a:
		return <-a.answer
	case <-ctx.Done():
	case <-r.closed:
	}
	return Dismissed
}

// Fits reports whether the window can show the whole of a question.
func (r *Relay) Fits(q Question) bool { return q.layout(r.size()).complete }

func (r *Relay) size() (width, height int) {
	width, height, err := term.GetSize(int(r.in.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// ask gives pass all input but the answer.
func (r *Relay) ask(ctx context.Context, q Question, pass func([]byte)) rune {
	if !r.Interactive() {
		return Dismissed
	}
	r.output.hold()
	m := r.output.modes
	b := &box{Relay: r, question: q, prompt: prompt{input: r.input, pass: pass, sessionTakesPastes: m.isOn(bracketedPaste)}}
	r.output.write(m.enterBox() + "\a")
	b.arrange()
	b.run(ctx)
	b.awaitReplies()
	b.prompt.close()
	r.output.write(m.leaveBox(b.layout.top()))
	fullScreen := m.onAltScreen()
	r.output.release()
	if fullScreen {
		r.repaint()
	}
	return b.prompt.answer
}

// box is a question on the screen.
type box struct {
	*Relay
	question Question
	prompt   prompt
	layout   layout
	// width and height are the window's.
	width, height int
	drawing       string
}

// arrange draws the box for the size of the window, if that is new.
func (b *box) arrange() {
	b.awaitReplies()
	width, height := b.size()
	if width == b.width && height == b.height {
		return
	}
	if b.width != 0 { // The terminal may have moved the old box anywhere.
		b.output.write(ansi.EraseEntireScreen)
	}
	b.width, b.height = width, height
	b.layout = b.question.layout(width, height)
	b.prompt.choices = nil
	if b.layout.complete {
		b.prompt.choices = b.question.Choices
	}
	queries, replies := cursorQueries(width, height)
	b.prompt.expect(replies, time.Now())
	b.drawing = ""
	b.draw()
	b.output.write(queries)
}

// cursorQueries asks for the cursor's position at random places, so that the session cannot provoke the same replies.
// Nearly every terminal answers this query. The reply for row 1 would look like a function key.
func cursorQueries(width, height int) (queries string, replies []string) {
	const count = 5
	for range count {
		row := min(height, 2+rand.IntN(max(1, height-1)))
		column := 1 + rand.IntN(width)
		queries += ansi.CursorPosition(column, row) + ansi.RequestCursorPositionReport
		replies = append(replies, fmt.Sprintf("\x1b[%d;%dR", row, column))
	}
	return queries, replies
}

func (b *box) draw() {
	now := time.Now()
	note := ""
	if b.prompt.typing(now) {
		note = "Stop typing to answer."
	}
	if drawing := b.layout.draw(b.prompt.ready(now), note); drawing != b.drawing {
		b.drawing = drawing
		b.output.write(drawing)
	}
}

func (b *box) run(ctx context.Context) {
	ticks := time.Tick(burstGap / 2)
	for !b.prompt.done {
		select {
		case data := <-b.typed:
			b.prompt.receive(data, time.Now())
		case <-ticks:
			b.prompt.tick(time.Now())
			b.draw()
		case <-b.resized:
			b.arrange()
		case <-ctx.Done():
			return
		case <-b.dismiss:
			return
		case <-b.closed:
			return
		}
	}
}

// awaitReplies keeps the replies to nd7's own queries from reaching the session, unless they are very late.
func (b *box) awaitReplies() {
	deadline := time.After(time.Until(b.prompt.drawn.Add(readTime)))
	for b.prompt.matched < len(b.prompt.expected) {
		select {
		case data := <-b.typed:
			b.prompt.receive(data, time.Now())
		case <-deadline:
			return
		}
	}
}
