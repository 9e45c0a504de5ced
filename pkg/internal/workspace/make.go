package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/workspace/replica"
)

// MakeOptions says how a new workspace is made.
type MakeOptions struct {
	Out ui.Printer
	// Quiet shows no progress.
	Quiet bool
	// Check, unless it is nil, can stop a workspace from being made.
	Check func() error
}

// make does nothing if another nd7 has made the workspace meanwhile.
func (s Store) make(ctx context.Context, origin, name string, o MakeOptions) error {
	if s.HoldsHome(origin) || s.System.Within(origin, s.StateDir()) || s.System.Within(origin, s.WorkspacesDir()) {
		return fmt.Errorf("%s cannot be copied to a workspace: start in a project's directory", origin)
	}
	if o.Check != nil {
		if err := o.Check(); err != nil {
			return err
		}
	}
	w := &Workspace{Record: Record{Version: Version, Name: name, Origin: origin, Dir: filepath.Join(s.WorkspacesDir(), key(origin, name)), Created: time.Now()}, store: s}
	defer w.Close()
	if err := os.MkdirAll(w.path(""), 0o700); err != nil {
		return err
	}
	if err := w.take(unix.LOCK_EX); err != nil || safefile.Exists(w.path(recordName)) {
		return err
	}
	if err := w.fill(ctx, o); err != nil {
		if ctx.Err() != nil {
			err = errors.New("it was interrupted")
		}
		return fmt.Errorf("cannot make the workspace %s: %w", name, errors.Join(err, w.remove()))
	}
	return nil
}

func (w *Workspace) fill(ctx context.Context, o MakeOptions) error {
	// A killed nd7 may have left a part of a copy.
	if err := errors.Join(w.removeCopy(), os.MkdirAll(filepath.Dir(w.Dir), 0o700)); err != nil {
		return err
	}
	var progress replica.Progress
	stop := func() {}
	if !o.Quiet {
		stop = o.Out.Progress(progress.String)
	}
	report, err := replica.Make(ctx, w.Origin, w.Dir, &progress)
	if err == nil {
		err = w.saveBase(ctx)
	}
	stop()
	if err != nil {
		return err
	}
	o.Out.Print(report.Notes...)
	return writeJSON(w.path(recordName), w.Record)
}

func (w *Workspace) saveBase(ctx context.Context) error {
	store, err := w.store.Checkpoints().Open(ctx, w.Dir)
	if err != nil {
		return err
	}
	defer store.Close()
	base, err := w.scan(ctx, store, checkpoint.ScanOptions{})
	if err != nil {
		return err
	}
	base.Occasion = checkpoint.Base
	if err := store.Save(base); err != nil {
		return err
	}
	w.Base = base.Number
	return nil
}

// scan reads the copy. The limit on undo does not apply, since what a scan lacks cannot be merged.
func (w *Workspace) scan(ctx context.Context, store *checkpoint.Store, o checkpoint.ScanOptions) (*checkpoint.Checkpoint, error) {
	const noLimit = 1 << 60
	scope := checkpoint.Scope{Roots: []checkpoint.Root{{Path: w.Dir}}, Repository: w.Dir, GitDir: filepath.Join(w.Dir, git.DotGit)}
	scope.Excludes = w.store.Git().ExcludeFiles(git.At(w.Origin))
	o.Scope, o.Limit, o.LastResort = scope, noLimit, true
	return store.Scan(ctx, o)
}

// remove takes the record away first, so that a kill leaves no workspace with a part of its files.
func (w *Workspace) remove() error {
	if err := os.RemoveAll(w.path(recordName)); err != nil {
		return err
	}
	if err := errors.Join(w.removeCopy(), safefile.RemoveAll(w.path(""))); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(w.Dir)) // The project may have other workspaces.
	return nil
}

func (w *Workspace) removeCopy() error {
	return errors.Join(safefile.RemoveAll(w.Dir), safefile.RemoveAll(w.scratch()), w.store.Checkpoints().RemoveBelow(w.Dir))
}
