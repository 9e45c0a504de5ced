package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Work is what a session was doing for some time. Its values are stored.
type Work string

// The kinds of work.
const (
	// Call is a tool call or a command for which the agent waited.
	Call Work = "call"
	// Background is a time in which the session may have written, and nothing says when or where.
	Background Work = "background"
	// Program is the whole life of a program that is no agent.
	Program Work = "program"
	// Undoing is a run of `nd7 undo`.
	Undoing Work = "undo"
)

// Span is a time in which a session was at work. The session has reported most of them, and could have made them up.
type Span struct {
	// ID counts up through a session's spans. It is an undo's checkpoint for Undoing.
	ID   int  `json:"id"`
	Work Work `json:"work"`
	// Begin is no later than the ctime of any change in the span, and End no earlier. End is zero until it is known.
	Begin time.Time `json:"begin"`
	End   time.Time `json:"end,omitzero"`
	// Dir is the real path of the working directory.
	Dir string `json:"dir,omitempty"`
	// Files are real paths. If there are any, the call has changed no others.
	Files   []string `json:"files,omitempty"`
	Command string   `json:"command,omitempty"`
	// Fresh has the ctime of each file that the call names, and that was changed while the session was idle before it.
	Fresh map[string]int64 `json:"fresh,omitempty"`
}

// Named returns the call's files, and the first words of its command as paths.
func (s Span) Named() []string {
	const maxWords = 200
	paths := slices.Clone(s.Files)
	words := strings.FieldsFunc(s.Command, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`;&|<>()=", r) })
	for _, word := range words[:min(len(words), maxWords)] {
		if !filepath.IsAbs(word) {
			word = s.Dir + "/" + word
		}
		paths = append(paths, filepath.Clean(word))
	}
	return paths
}

const (
	activityName = "activity"
	// MaxActivitySize bounds the file that has a session's spans.
	MaxActivitySize = 64 << 20
)

func activityPath(store, session string) string {
	return filepath.Join(store, activityName, filepath.Base(session)+".jsonl")
}

// Record saves a span, in place of any earlier one that has its ID and is of the same session or undo. The store need not be open.
func (d Dir) Record(project, session string, span Span) error {
	return record(activityPath(d.path(project), session), span)
}

func record(path string, span Span) error {
	line, err := json.Marshal(span)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append([]byte{'\n'}, line...)) // A full disk may have cut the line before short.
	return errors.Join(err, f.Close())
}

// Spans returns what a session has done, in the order in which each span was first recorded.
func (s *Store) Spans(session string) (spans []Span, err error) {
	data, err := safefile.Read(activityPath(s.dir, session), 2*MaxActivitySize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	type key struct {
		id   int
		undo bool
	}
	index := map[key]int{}
	for line := range bytes.Lines(data) {
		var span Span
		if json.Unmarshal(line, &span) != nil {
			continue
		}
		k := key{span.ID, span.Work == Undoing}
		if _, known := index[k]; !known {
			index[k] = len(spans)
			spans = append(spans, span)
		}
		spans[index[k]] = span
	}
	return spans, err
}
