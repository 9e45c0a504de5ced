package held

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
)

// pathID stands for every change to a file.
func pathID(path string) ID { return ID(fmt.Sprintf("%.8x", sha256.Sum256([]byte(path)))) }

// HoldAgain calls a function that restores some files as they were in the middle of a session. It then holds
// the change to each that runs later, or that nd7 has had to put back, since that version may never have had a yes.
func (s Store) HoldAgain(project, session string, paths []string, runsLater func(path string) bool, restore func()) (again []string, failures error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !runsLater(path) && !s.answered(pathID(path), wasPutBack, time.Time{})
	})
	before := Read(paths...)
	restore()
	for _, c := range Diff(before, Read(paths...)) {
		c.Format = table.InProjectAt(c.Path).Format
		if c.Harmless(table.InProjectAt(c.Path)) {
			continue
		}
		_, err := s.putBack(&Entry{Change: c, ID: c.ID(), Project: project, Session: session, Time: time.Now(), InEffect: true})
		again, failures = append(again, c.Path), errors.Join(failures, err)
	}
	return again, failures
}
