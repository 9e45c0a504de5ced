package agent

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Session is what an agent needs to know of the session that it starts in.
type Session struct {
	Policy *policy.Policy
	Env    environ.Env
	// Self, Exit and Shell are the paths of nd7, nd7-exec and the session's shell.
	Self, Exit, Shell string
	Shared            SharedDir
	// Copies names the files in the agent's directory of which the session has a copy that it can write.
	Copies []string
	// Temp is the session's temporary directory.
	Temp string
	// OnTerminal is true if nd7's own input and output are a terminal.
	OnTerminal bool
}

// SharedDir is a directory of the session's own that the program can read, by its path outside and inside the sandbox.
type SharedDir struct{ Outside, Inside string }

// Route changes how an agent is started, so that its commands go through nd7-exec and its events to the hook.
// The launch begins with the user's arguments and the session's environment.
type Route func(Session, *Launch) error

// Launch is how an agent is started.
type Launch struct {
	// Line is the arguments as a Route changes them, and Args is the whole command line afterwards.
	Line cmdline.Args
	Args []string
	Env  environ.Env
	// Routed is false if the agent's settings keep its commands from nd7-exec.
	Routed bool
	// Hooked is true if a hook reports each tool call to nd7 run, which hints and prompts for paths depend on.
	// Otherwise nd7 learns of commands from nd7-exec, where the back end lets it.
	Hooked bool
	// WatchesKeys is true for a headless run that reads single keys all the same, to notice Ctrl-C.
	WatchesKeys bool
	// Unwrap returns the command in a script that the agent has sent through nd7-exec. It may be nil.
	Unwrap func(script string) string
	// Programs are the files in the shared directory that the session runs.
	Programs []string
	// Approves reports whether the agent's question about a command would now go to a person at nd7's terminal,
	// so that nd7 may answer it. It is nil if nd7 never does.
	Approves func() bool
	// Keychain serves the agent's own items of a Mac's keychain. It may be nil.
	Keychain *keychain.Server
	// Aliases shows the file that is each value at the path that is its key too.
	Aliases map[string]string
	// Warnings are shown even with --quiet. Notes are not.
	Warnings, Notes []ui.Note
	// Restart returns the arguments that start it again in a conversation, with a
	// message for the model. It is nil if this invocation cannot be resumed.
	Restart func(c Conversation, message string) []string

	session Session
	// err is the first failure to add a file. It fails the launch.
	err error
}

// Launch returns how to start the agent in a session.
func (i *Invocation) Launch(s Session) (Launch, error) {
	l := Launch{Line: i.Args, Env: s.Env, Routed: true, Hooked: i.Spec.Hook != nil, session: s}
	if err := i.route(s, &l); err != nil || l.err != nil {
		return Launch{}, cmp.Or(err, fmt.Errorf("cannot route the commands of %s: %w", i.Spec.Title, l.err))
	}
	l.Args = i.command(l.Line.Words())
	// If the agent has a hook, only that tells which conversation is running.
	if i.Spec.Resuming.Restartable(i.Args) && (l.Hooked || i.Spec.Hook == nil) {
		l.Restart = func(c Conversation, message string) []string { return i.restartArgs(l.Line, c, message) }
	}
	return l, nil
}

// Warn adds a warning.
func (l *Launch) Warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, ui.Notef(format, args...))
}

// AddFile writes a file in the shared directory, where the session can read it and cannot change it. It returns the path inside.
func (l *Launch) AddFile(name, content string) string { return l.add(name, content, 0o600) }

// addProgram is AddFile for a script, which any exec allowlist then has.
func (l *Launch) addProgram(name, script string) string {
	path := l.add(name, script, 0o700)
	l.Programs = append(l.Programs, path)
	return path
}

func (l *Launch) add(name, content string, mode fs.FileMode) string {
	shared := l.session.Shared
	outside := filepath.Join(shared.Outside, name)
	l.err = cmp.Or(l.err, os.MkdirAll(filepath.Dir(outside), 0o700), safefile.Write(outside, []byte(content), mode))
	return filepath.Join(shared.Inside, name)
}

// PutOnPath puts the directory of a program first on PATH.
func (l *Launch) PutOnPath(program string) {
	l.Env = l.Env.With("PATH", filepath.Dir(program)+":"+l.Env.Get("PATH"))
}
