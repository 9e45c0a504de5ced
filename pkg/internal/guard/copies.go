package guard

import (
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// retryInterval is how soon a sync that has failed is tried again.
const retryInterval = 100 * time.Millisecond

// addCopy makes a private copy. The session can do without one that cannot be made, after a warning.
func (g *Guard) addCopy(spec filesync.Spec) {
	c, err := filesync.Open(spec)
	if err != nil {
		g.report.Warn(ui.Notef("the session starts without %s, and its changes to that file will not be saved: %v", ui.Tilde(spec.Real, g.Home), err))
		return
	}
	g.copies = append(g.copies, c)
}

// syncCopies is the task that keeps the copies in step. It copies the files
// first, so that a lock is seen to be free only after the change that it guarded.
func (g *Guard) syncCopies(t *loop.Task) {
	for _, lock := range g.locks {
		t.Watch(lock.Real)
		t.Watch(lock.Private)
	}
	for _, file := range g.copies {
		t.Watch(file.Real)
		t.Watch(file.Private)
		if file.Sync() != nil { // The last sync reports a failure.
			t.After(retryInterval)
		}
	}
	for _, lock := range g.locks {
		lock.Sync()
	}
}

// finishCopies reports what was not saved.
func (g *Guard) finishCopies() {
	for _, file := range g.copies {
		g.finishCopy(file)
	}
	for _, lock := range g.locks {
		lock.Close()
	}
}

func (g *Guard) finishCopy(file *filesync.Copy) {
	defer file.Close()
	name := ui.Tilde(file.Real, g.Home)
	if err := file.Finish(); err != nil {
		g.report.Print(g.report.Logged("the session's last changes to " + name + " were not saved: " + ui.AsNote(err).Text).Hint(g.keep(file.Private)))
	}
	if broken := file.SetAside(); broken != "" {
		g.report.Print(g.report.Logged("the session left its copy of " + name + " unreadable, so nd7 put your content back").Hint(g.keep(broken)))
	}
	if held := file.HeldBack(); len(held) > 0 {
		g.report.Print(g.heldBackNote(name, strings.Join(held, ", ")))
	}
}

func (g *Guard) heldBackNote(file, changes string) ui.Note {
	return g.report.Logged("these changes to " + file + " were not saved, because nd7 does not know them to be harmless outside the sandbox: " + changes)
}
