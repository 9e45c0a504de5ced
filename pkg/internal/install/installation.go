package install

import (
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Installation is the machine, nd7's binaries on it, and the account's sessions.
type Installation struct {
	// Machine's Exit is the root-owned one if Copy is current, and otherwise that of Installed.
	compile.Machine
	Installed Binaries
	Copy      CopyState
	Store     session.Store
	// Compile tries a macOS profile.
	Compile profile.Compiler
	// Trial leaves ~/.nd7 as it was: other sessions are not swept, and there is no log and no other record.
	Trial bool
}

// Locate returns the Installation of this process.
func Locate() (in Installation, err error) {
	in.Machine, err = compile.Here()
	if err != nil {
		return in, err
	}
	in.Installed, err = Find()
	if err != nil {
		return in, err
	}
	in.Self = in.Canonical(in.Installed.Self)
	in.Exit = in.Canonical(in.Installed.Exit)
	in.Copy = in.Installed.RootCopy()
	if in.Copy == Current {
		in.Spares = []string{in.Exit, RootOwned().Self}
		in.Exit = RootOwned().Exit
	}
	wrap := filepath.Join(filepath.Dir(in.Self), WrapName)
	if _, err := os.Lstat(wrap); err == nil {
		in.Spares = append(in.Spares, wrap)
	}
	in.Compile = profile.SystemCompiler(in.Self)
	dir, err := session.DefaultDir()
	in.Store = session.Store{Dir: in.Real(dir), Render: profile.Render}
	return in, err
}

// Checkpoints returns the directory of the account's checkpoints.
func (in Installation) Checkpoints() checkpoint.Dir { return checkpoint.In(in.StateDir()) }

// Runs reports whether the session that took a checkpoint is running.
func (in Installation) Runs(c *checkpoint.Checkpoint) bool { return in.IsRunning(c.PID, c.Session) }

// IsRunning reports whether a pid still belongs to the session with some id.
func (in Installation) IsRunning(pid int, id string) bool {
	record, err := in.Store.Get(pid)
	return err == nil && record.ID() == id
}

// Review returns a session with those that run now.
func (in Installation) Review(s checkpoint.Session) checkpoint.Review {
	r := checkpoint.Review{Session: s}
	records, _ := in.Store.List() // A record that cannot be read is of no session that works.
	for _, record := range records {
		r.Running = append(r.Running, checkpoint.Running{ID: record.ID(), Project: record.Policy.Project, Began: record.Began})
	}
	return r
}
