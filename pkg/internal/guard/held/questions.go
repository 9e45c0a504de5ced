package held

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// These are the questions at the start and at the end of a session.

// maxListed bounds the files that a message names.
const maxListed = 10

const approve = "nd7 approve"

// Begin asks for the project's changes that are in effect and have had no answer, unless dialog returns nil. It puts none back by itself.
// It reports whether it has asked. If the session is alone in its project, it drops those that the user has taken back by hand.
func (s *Set) Begin(dialog func() *Dialog, alone bool) (asked bool) {
	const title = "these files run later, outside the sandbox, and an earlier session may have changed them"
	ofProject := func(e Entry) bool { return e.Project == s.project }
	stays := func(e Entry) bool { return e.InEffect && e.Stays }
	waiting, _ := s.List(ofProject) // nd7 status reports one that is damaged.
	waiting = slices.DeleteFunc(waiting, func(e Entry) bool {
		return alone && stays(e) && Read(e.Path)[e.Path].Equal(e.Before) && s.remove(e.ID) == nil
	})
	if slices.ContainsFunc(waiting, stays) {
		if d := dialog(); d != nil {
			d.Ask(title, slices.DeleteFunc(waiting, func(e Entry) bool { return !stays(e) }))
			waiting, _ = s.List(ofProject)
			asked = true
		}
	}
	clear(s.items) // The user is asked once in a session.
	var inEffect []string
	for _, e := range waiting {
		if stays(e) {
			inEffect = append(inEffect, s.name(e.Path))
		}
	}
	if len(inEffect) > 0 {
		s.report.Warn(ui.Notef("%s: %s; to see the changes, and to keep them or not", title, strings.Join(ui.Shorten(inEffect, maxListed), ", ")).Hint(approve))
	} else if len(waiting) > 0 {
		s.report.Note(ui.Notef("earlier sessions have left %s; `%s` shows them", ui.Count(len(waiting), "held change"), approve))
	}
	return asked
}

// Finish asks for all that is pending, unless dialog returns nil. It then puts back what is still in effect, and names what is left.
func (s *Set) Finish(dialog func() *Dialog) {
	every := func(*item) bool { return true }
	for id, it := range s.items {
		// Another session that had the same change may have undone it.
		if it.source != "" && !s.Pending(id) && !s.answered(id, accepted, s.began) && !s.answered(id, declined, s.began) {
			s.add(it)
		}
	}
	if pending := s.entries(every); len(pending) > 0 {
		if d := dialog(); d != nil {
			d.Ask("the session has changed files that run later, outside the sandbox", pending)
		}
	}
	s.putBackAll(s.entries(every))
	s.report.Print(s.summary(s.entries(every))...)
}

func (s *Set) summary(pending []Entry) (notes []ui.Note) {
	var held, inEffect []string
	for _, e := range pending {
		switch {
		case e.InEffect:
			inEffect = append(inEffect, s.name(e.Path))
		case e.After.isRegular():
			held = append(held, s.name(e.Path)+"; the other version is "+s.name(s.Version(e)))
		default:
			held = append(held, s.name(e.Path))
		}
	}
	if len(held) > 0 {
		note := ui.Notef("changes to these files would run later, outside the sandbox, so they are held, and your files are as they were before")
		notes = append(notes, note.Hint(ui.Shorten(held, maxListed)...))
	}
	if len(inEffect) > 0 {
		note := ui.Notef("changes to these files run later, outside the sandbox, and stay in effect until you say no")
		notes = append(notes, note.Hint(ui.Shorten(inEffect, maxListed)...))
	}
	if len(notes) > 0 {
		notes = append(notes, ui.Notef("to see the changes, and to accept them or not").Hint(approve))
	}
	return notes
}
