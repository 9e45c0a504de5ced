package auditlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Limits on a log. Each source has its own share, so that a flood of reports
// from inside cannot crowd out what the kernel or the proxy saw.
const (
	MaxPerSource = 4 << 20
	MaxText      = 4 << 10
	maxSize      = 10 * MaxPerSource
)

// Full begins the note that takes the place of the first entry for which there is no room.
const Full = "the log has no more room for "

// Writer appends to a log. A failure costs entries and never stops a session.
// A nil Writer drops them all.
type Writer struct {
	// Conceal, unless it is nil, takes the secrets out of each text. It is set before the log is shared.
	Conceal func(string) string

	mu    sync.Mutex
	file  *os.File
	spent map[share]int
	// torn is true after a failed write, which may have left half a line.
	torn bool
	lost error
}

// share is a part of a log that has a limit of its own.
type share struct {
	source Source
	// routine is "" but for the events of which ordinary work makes thousands, which must not crowd out the refusals.
	routine Event
}

func shareOf(e Entry) share {
	switch e.Event {
	case Command, Exited:
		return share{e.Source, Command}
	case SecretUsed, ToolUsed:
		return share{e.Source, e.Event}
	}
	return share{source: e.Source}
}

func (s share) String() string {
	if s.routine == "" {
		return "the source " + string(s.source)
	}
	return fmt.Sprintf("the event %s from the source %s", s.routine, s.source)
}

// Create starts a log. It holds a lock until Close, which shows that the session is running.
func (d Dir) Create(id string, s Session) *Writer {
	w := &Writer{spent: map[share]int{}}
	w.lost = os.MkdirAll(string(d), 0o700)
	if w.lost == nil {
		w.file, w.lost = os.OpenFile(d.Path(id), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o600)
	}
	if w.lost == nil {
		w.lost = errors.Join(w.file.Chmod(0o600), unix.Flock(int(w.file.Fd()), unix.LOCK_EX))
	}
	// Later arguments may be a prompt of any length, or settings with a secret.
	s.Version, s.Program = Version, s.Program[:1]
	w.Add(Entry{Event: Start, Source: ND7, Session: &s})
	return w
}

// Append adds one entry to another process's log, if there is room.
func (d Dir) Append(id string, e Entry) {
	f, err := os.OpenFile(d.Path(id), os.O_WRONLY|os.O_APPEND|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() < maxSize {
		_, _ = f.Write(encode(e)) // A grant does not fail because its log cannot be written.
	}
}

func clip(text string) string {
	if len(text) > MaxText {
		return text[:MaxText] + "…"
	}
	return text
}

func encode(e Entry) []byte {
	e.Time, e.Text, e.Target = time.Now().UTC().Truncate(time.Millisecond), clip(e.Text), clip(e.Target)
	e.Method, e.Tool = clip(e.Method), clip(e.Tool)
	line, _ := json.Marshal(e) // It holds only text and numbers.
	return append(ui.EscapeJSON(line), '\n')
}

// Add appends an entry.
func (w *Writer) Add(e Entry) {
	if w == nil {
		return
	}
	if w.Conceal != nil {
		e.Text, e.Target = w.Conceal(e.Text), w.Conceal(e.Target)
	}
	line := encode(e)
	w.mu.Lock()
	defer w.mu.Unlock()
	share := shareOf(e)
	before := w.spent[share]
	if w.file == nil || (before > MaxPerSource && e.Event != End) {
		return
	}
	w.spent[share] += len(line)
	if w.spent[share] > MaxPerSource && e.Event != End {
		line = encode(Entry{Event: Note, Source: ND7, Text: Full + share.String()})
	}
	if w.torn {
		line = append([]byte("\n"), line...)
	}
	_, err := w.file.Write(line)
	w.torn, w.lost = err != nil, cmp.Or(w.lost, err)
}

// Close ends the log, and returns the first reason that an entry was lost.
func (w *Writer) Close(code int, ending Ending, refusals int) error {
	if w == nil {
		return nil
	}
	w.Add(Entry{Event: End, Source: ND7, Code: &code, Text: string(ending), Refusals: refusals})
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil {
		w.lost, w.file = cmp.Or(w.lost, w.file.Close()), nil
	}
	return w.lost
}

// Dir is the directory of logs.
type Dir string

// In returns the directory of logs in ~/.nd7.
func In(stateDir string) Dir { return Dir(filepath.Join(stateDir, "logs")) }

const extension = ".jsonl"

// Path returns the log of the session with an ID.
func (d Dir) Path(id string) string { return filepath.Join(string(d), id+extension) }
