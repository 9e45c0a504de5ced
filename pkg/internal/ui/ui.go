// Package ui owns the look of nd7's messages: the program's name, lower case,
// and any command to run on a line of its own, safe to paste.
package ui

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// Escape spells out every character that a terminal would act on rather than
// show, so that text from a path or a command cannot redraw the screen.
func Escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if (r == utf8.RuneError && size == 1) || active(r) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// EscapeLines is Escape for text whose line ends and tabs stay.
func EscapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j := range cells {
			cells[j] = Escape(cells[j])
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

func active(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeJSON escapes the terminal control characters that encoding/json leaves as they are. The value stays the same.
func EscapeJSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r >= 0x7f && active(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

// Tilde shortens a path in the home directory, for reading rather than pasting.
func Tilde(path, home string) string {
	if rest, ok := strings.CutPrefix(path+"/", home+"/"); ok {
		return strings.TrimSuffix("~/"+rest, "/")
	}
	return path
}

// Count returns "1 grant" or "2 grants".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Duration words a time as briefly as people read it, as in 40ms, 1.5s, 2m3s or 8h.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}

// Shorten returns the first few of some names. If there are others, its last entry counts them, as in "3 more".
func Shorten(names []string, most int) []string {
	if len(names) <= most {
		return names
	}
	return append(names[:most:most], fmt.Sprintf("%d more", len(names)-most))
}

// Note is a message, with the lines, usually commands, that go under it.
type Note struct {
	Text  string
	Hints []string
}

// Notef makes a Note with no hint.
func Notef(format string, args ...any) Note { return Note{Text: fmt.Sprintf(format, args...)} }

// Hint adds lines under the note.
func (n Note) Hint(hints ...string) Note {
	n.Hints = append(n.Hints, hints...)
	return n
}

// Error makes a Note an error, for a failure that has a remedy.
func (n Note) Error() string { return n.Text }

// Printer writes messages.
type Printer struct{ W io.Writer }

// Print writes notes. It ignores a closed stream: there is nowhere left to say so.
func (p Printer) Print(notes ...Note) {
	var b strings.Builder
	for _, n := range notes {
		b.WriteString("nd7: " + Escape(n.Text) + "\n")
		for _, hint := range n.Hints {
			b.WriteString("  " + Escape(hint) + "\n")
		}
	}
	if b.Len() > 0 {
		_, _ = io.WriteString(p.W, b.String())
	}
}

// Printf writes one message.
func (p Printer) Printf(format string, args ...any) { p.Print(Notef(format, args...)) }

// AsNote returns an error's text, on one line, and its hints if it has any.
func AsNote(err error) Note {
	inner, _ := errors.AsType[Note](err)
	return Note{Text: strings.ReplaceAll(err.Error(), "\n", "; "), Hints: inner.Hints}
}

// EditCommand returns the shell line that opens a file in the user's editor.
func EditCommand(file string) string { return `"${EDITOR:-vi}" ` + shellword.Join(file) }

// Session words a session by its pid, and by its name if it has one.
func Session(pid int, name string) string {
	if name == "" {
		return fmt.Sprintf("session %d", pid)
	}
	return fmt.Sprintf("session %d %q", pid, name)
}
