// Package box starts a session's program under the floor, with whichever back end the policy needs.
package box

import (
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// The exit codes of nd7 run's own.
const (
	CodeFailed    = 125
	CodeCannotRun = 126
	CodeNotFound  = 127
)

// Config describes a box.
type Config struct {
	Early  Early
	Store  session.Store
	Record *session.Record
	// Self is the path of nd7.
	Self string
	// Files are the program's first descriptors. Nil means all that nd7 inherited.
	Files []*os.File
	// Terminal is nil unless the session has a terminal of its own.
	Terminal *os.File
	// The rest is for the broker, and is as in linuxbox.Config.
	Aliases    map[string]string
	HomeDirs   []string
	OnMoved    func([]policy.Move)
	OnProgress func(Command)
	OnBoundary func() (files []string)
	OnExec     func(chain []string)
	// SharesProcess is true if this process has children that are not the session's.
	SharesProcess bool
}

// Command is as in linuxbox.
type Command struct {
	Number    int
	Text, Dir string
	Began     time.Time
	Ended     bool
	Status    syscall.WaitStatus
}

// Program is what runs under the floor.
type Program struct {
	Path, Dir string
	Args      []string
	Env       environ.Env
}

// Box is a back end at work for one session.
type Box interface {
	// Control moves a socket into the session's network namespace, if it has one.
	Control(network, address string, c syscall.RawConn) error
	// MountLayer returns the caches that have none of the user's files, each with the reason.
	MountLayer() (empty map[string]string, err error)
	// Start runs a program under the floor of a record. With an error it returns nd7's exit code.
	Start(*session.Record, Program) (int, error)
	// Sync returns once the running program has what the back end can give it of the record's live grants.
	Sync() error
	// Busy reports whether a command is running, or anything that one has left behind, as far as the system can tell.
	Busy() bool
	// Jobs returns the processes of the program, and those of each command that runs or has left any running.
	// Without a broker it can tell a command's from the program's only in a session with a limit on memory.
	Jobs() (program proc.Job, commands []proc.Job)
	Signal(syscall.Signal) error
	// Terminate ends the program, after which Start can be called again. With all it also ends the session's other processes, as far as the system can.
	Terminate(all bool) error
	// End is Terminate with all, for good.
	End() error
	// Wait returns when the program stops or ends.
	Wait() (syscall.WaitStatus, error)
	// Close ends the session's processes, as far as the system can. It can be called twice.
	Close()
}

// NoNamespacesError means that the machine does not let the user make the namespaces of a session.
type NoNamespacesError struct{ error }

func (e NoNamespacesError) Unwrap() error { return e.error }

// MakeShared makes a directory of the session's own that the program can read. It returns its path outside and inside.
func MakeShared(store session.Store, r *session.Record) (outside, inside string, err error) {
	if backend.For(&r.Policy).Kind == backend.Seatbelt {
		dir := filepath.Join(r.Scratch, "shared")
		return dir, dir, os.Mkdir(dir, 0o700)
	}
	return makeBrokerShared(store, r)
}

// Open makes a box in which nothing runs yet.
func Open(c Config) (Box, error) {
	if backend.For(&c.Record.Policy).Kind == backend.Seatbelt {
		return openSeatbelt(c)
	}
	return openBroker(c)
}
