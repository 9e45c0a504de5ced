// Package report collects what the parts of nd7 run have to tell the user.
package report

import (
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Report is one session's messages.
type Report struct {
	ui.Printer
	// Log is nil if the session has none.
	Log *auditlog.Writer
	// Warnings and Notes are shown just before the program starts. --quiet leaves out the notes.
	Warnings, Notes []ui.Note
}

// Warn adds to the warnings.
func (r *Report) Warn(warnings ...ui.Note) { r.Warnings = append(r.Warnings, warnings...) }

// Note adds to the notes.
func (r *Report) Note(notes ...ui.Note) { r.Notes = append(r.Notes, notes...) }

// Logged adds a message to the log, and returns it for the user.
func (r *Report) Logged(text string) ui.Note {
	r.Log.Add(auditlog.Entry{Event: auditlog.Note, Source: auditlog.ND7, Text: text})
	return ui.Note{Text: text}
}
