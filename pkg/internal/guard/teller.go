package guard

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// maxListed bounds a list in a message.
const maxListed = 30

// teller is how the parts of a guard talk to the user.
type teller struct {
	*report.Report
	home string
	held *held.Set
	// kept is the session's directory in ~/.nd7/kept, where no program looks for anything.
	kept string
}

func (t teller) name(path string) string { return ui.Tilde(path, t.home) }

// logged adds a message to the log, and returns it for the user.
func (t teller) logged(format string, args ...any) ui.Note {
	return t.Logged(fmt.Sprintf(format, args...))
}

// save saves a copy's last changes, or else keeps the copy.
func (t teller) save(c *filesync.Copy) {
	defer c.Close()
	if err := c.Finish(); err != nil {
		t.Print(t.logged("the session's last changes to %s were not saved: %s", t.name(c.Real), ui.AsNote(err).Text).Hint(t.keep(c.Private)))
	}
}

// keep moves something that would be removed with the session to safety. It returns a line that says so.
func (t teller) keep(path string) string {
	kept, err := moveInto(t.kept, path)
	if err != nil {
		return fmt.Sprintf("%s could not be kept: %v", filepath.Base(path), err)
	}
	return "kept as " + kept
}

// moveInto moves a file to a directory of nd7's own, and numbers its name if that is taken.
func moveInto(dir, path string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	name := filepath.Join(dir, filepath.Base(path))
	to := name
	for n := 2; safefile.Exists(to); n++ {
		to = fmt.Sprint(name, ".", n)
	}
	return to, os.Rename(path, to)
}
