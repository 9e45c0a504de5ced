package workspace

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
)

// Reserve keeps all others from the workspace until it is closed. It fails if a session or a command is using it.
func (w *Workspace) Reserve() error {
	err := w.take(unix.LOCK_EX)
	if errors.Is(err, errBusy) {
		return fmt.Errorf("the workspace %s is in use: end its sessions first, which `nd7 status` lists", w.Name)
	}
	return err
}

// Discard removes a workspace that has been reserved, with its checkpoints and its held changes.
func (w *Workspace) Discard() error {
	entries, _ := w.heldStore().List(func(e held.Entry) bool { return within(e.Path, w.Dir) }) // `nd7 status` reports one that is damaged.
	w.heldStore().RemoveBaselines(w.Dir)
	return errors.Join(w.heldStore().Drop(entries...), w.remove())
}
