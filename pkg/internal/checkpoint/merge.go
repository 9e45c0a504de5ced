package checkpoint

import (
	"bytes"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// mergeFunc returns now with the change that leads from base to other, or false if it does not apply cleanly.
type mergeFunc func(base, other, now []byte) ([]byte, bool)

// mergeLines merges text line by line.
func mergeLines(base, other, now []byte) ([]byte, bool) {
	if slices.ContainsFunc([][]byte{base, other, now}, func(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }) {
		return nil, false
	}
	theirs, ours := udiff.Lines(string(base), string(other)), udiff.Lines(string(base), string(now))
	for _, a := range theirs {
		// The library would put two insertions at one place after each other, which can repeat a line.
		if slices.ContainsFunc(ours, func(b udiff.Edit) bool { return a != b && a.Start == b.Start && a.New != "" && b.New != "" }) {
			return nil, false
		}
	}
	edits, ok := udiff.Merge(theirs, ours)
	merged, err := udiff.ApplyBytes(base, edits)
	return merged, ok && err == nil
}

// mergeFiles returns the merge of a reversal for entries. A directory stays as it is.
func (s *Store) mergeFiles(merge mergeFunc) func(before, after, now *Entry) (*Entry, bool) {
	return func(before, after, now *Entry) (*Entry, bool) {
		if now.holds(Directory) && (before == nil || before.Kind == Directory) {
			return now, true
		}
		if !before.holds(File) || !after.holds(File) || !now.holds(File) {
			return nil, false
		}
		merged := *now
		if now.Mode == after.Mode {
			merged.Mode = before.Mode
		}
		switch {
		case before.ID == after.ID || before.ID == now.ID:
			return &merged, true
		case now.ID == after.ID:
			merged.ID, merged.Size = before.ID, before.Size
			return &merged, true
		case max(before.Size, after.Size, now.Size) > maxPatchSize:
			return nil, false
		}
		base, err1 := s.Content(after)
		other, err2 := s.Content(before)
		ours, err3 := s.Content(now)
		if err1 != nil || err2 != nil || err3 != nil {
			return nil, false
		}
		data, ok := merge(base, other, ours)
		if !ok {
			return nil, false
		}
		return s.AddContent(merged, data), true
	}
}

// Merge returns a version with the change from one to another, or false if that does not apply cleanly.
func (s *Store) Merge(e, from, to *Entry) (*Entry, bool) {
	switch {
	case same(e, to), same(from, to):
		return e, true
	case same(e, from):
		return to, true
	}
	return s.mergeFiles(mergeLines)(to, from, e)
}

// HasChange reports whether a version has all of the change from one to another, so that a merge of that would leave it as it is.
func (s *Store) HasChange(e, from, to *Entry) bool {
	merged, ok := s.Merge(e, from, to)
	return ok && same(merged, e)
}

// HasMostLines reports whether a file has more than half of the lines that are new from one version to another.
func (s *Store) HasMostLines(e, from, to *Entry) bool {
	lines := func(e *Entry) map[string]bool {
		set := map[string]bool{}
		if text, isText, _ := s.text(e); isText { // What cannot be read has none.
			for line := range strings.Lines(text) {
				set[line] = true
			}
		}
		return set
	}
	old, present, balance := lines(from), lines(e), 0
	for line := range lines(to) {
		if !old[line] && present[line] {
			balance++
		} else if !old[line] {
			balance--
		}
	}
	return balance > 0
}
