// Package agent is the interface between nd7 and a coding agent. Each agent has
// a directory below this one, a line in the registry and a preset of its name.
// That preset has `finds: agent`, and is in force when the agent is the session's program.
package agent

import (
	"io"

	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Agent is all that nd7 knows of one coding agent.
type Agent interface {
	Info() Info
	// Detect reports whether a program, as typed and as resolved, is this agent.
	Detect(typed, resolved string) bool
	// Files says where the agent keeps its state.
	Files(Host) Files
	// Prepare reads the agent's command line, whose first word is the program, and its own settings.
	Prepare(host Host, args []string, settings Settings) (Invocation, error)
	// AnswerHook decodes one hook event, and writes the answer if there is one.
	AnswerHook(event io.Reader, answer io.Writer, o HookOptions)
	// Checks returns the agent's lines of nd7 doctor. Except for the default agent, it is called only if the program is on PATH.
	Checks(Host, Tools) []Check
}

// Info is what holds for an agent on every machine.
type Info struct {
	// Name is that of its program, its preset and its section of the config. Title is for people.
	Name, Title string
	// Settings are the keys of its section of the config.
	Settings []Setting
	// Programs are those that it runs by itself, which an exec allowlist needs.
	Programs []string
	// APIHosts pass the network filter. BaseURLVariable names another place for its API.
	APIHosts        []string
	BaseURLVariable string
	// OptionalHosts are those that it tries by itself and does without. The proxy does not ask the user about them.
	OptionalHosts []string
	// TempPrefix begins the names that it writes in /tmp, whatever TMPDIR says. It is never empty.
	TempPrefix string
	// Harmless are prefixes of paths that it tries and does without, and that must not be suggested as grants.
	Harmless []string
}

// Setting is one key of an agent's section of the config.
type Setting struct {
	Key string
	// Values are those that it takes, the default first. With none it is a boolean, false by default.
	Values []string
}

// Settings holds the value in force for each Setting's key.
type Settings map[string]string

// Host is the machine as an agent sees it.
type Host struct {
	System    policy.System
	Home, Dir string
	Env       environ.Env
	// Abs makes a path absolute, and Resolve also follows its symlinks.
	Abs, Resolve func(path string) string
}

// Files is where an agent keeps its state.
type Files struct {
	// Dir is its directory, which a session can write. DirVariable moves it.
	Dir, DirVariable string
	// Dirs is what $NAME stands for in its preset: Dir, then any other place that must be guarded too.
	Dirs []string
	// MoreDirs are its other directories, which a session can write too. They are made if they are missing.
	MoreDirs []string
	// StateFile is a file outside Dir that it must write, or "".
	StateFile string
	// Contents may be zero. The session then shares Dir with the user, and only the preset guards it.
	Contents Contents
	// Scripts returns the files in Dir that its settings run, which are protected. It may be nil.
	Scripts func() []string
	// Watched are the parts of its writable files that run later.
	Watched []WatchedPart
}

// WatchedPart is a part of a file whose change is reported at the end of a session.
type WatchedPart struct {
	Name string
	// Read returns text that is the same whenever the part is.
	Read func() string
}

// Invocation is one start of an agent.
type Invocation interface {
	Agent() Agent
	// Needs is what the policy must allow for this command line and these settings.
	Needs() Needs
	// Wanted returns those of some withheld variables that the agent is known, by now, to need.
	Wanted(withheld []string) []WantedVariable
	// Launch returns how to start the agent in a session, with its commands routed through nd7-exec.
	Launch(Session) (Launch, error)
	// ResumeArgs is the command line that continues a conversation, or the last one if that is the zero Conversation.
	ResumeArgs(Conversation) []string
}

// Needs is what an invocation cannot work without.
type Needs struct {
	// Variables are prefixes of the names that it signs in with, which are never withheld.
	Variables []string
	// BaseURL is the value of Info.BaseURLVariable, as the agent will see it.
	BaseURL string
	// Hosts pass the network filter, as Info.APIHosts do.
	Hosts []string
	// SignIn is the paths that it signs in with. The user is told of any that is hidden.
	SignIn []SignInPath
	// Dirs are the directories that the user has typed on its command line for it to work in.
	Dirs []string
	// Shell is the shell that its commands are for, or "".
	Shell string
	// Limits are those of its own sandbox, or nil if it would have none.
	Limits *Limits
	// Outside says what is better done without nd7. The user sees it even if the session cannot start.
	Outside []ui.Note
}

// SignInPath is a path with the name of the provider whose login it holds.
type SignInPath struct{ Provider, Path string }

// Session is what an agent needs to know of the session that it starts in.
type Session struct {
	Policy *policy.Policy
	Env    environ.Env
	// Self, Exit and Shell are the paths of nd7, nd7-exec and the session's shell.
	Self, Exit, Shell string
	Shared            SharedDir
	// Scratch is a writable directory that is removed with the session, where /tmp is the machine's. Otherwise it is "".
	Scratch string
	// Temp is the session's temporary directory.
	Temp string
	// OnTerminal is true if nd7's own input and output are a terminal.
	OnTerminal bool
}

// SharedDir is a directory of the session's own that the program can read, by its path outside and inside the sandbox.
type SharedDir struct{ Outside, Inside string }

// Launch is how an agent is started.
type Launch struct {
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
	// Protected are the files in the shared directory that the session must not change, and Programs those that it runs.
	Protected, Programs []string
	// Approves reports whether the agent's question about a command would now go to a person at nd7's terminal,
	// so that nd7 may answer it. It is nil if nd7 never does.
	Approves func() bool
	// Aliases shows the file that is each value at the path that is its key too.
	Aliases map[string]string
	// Warnings are shown even with --quiet. Notes are not.
	Warnings, Notes []ui.Note
	// Restart returns the arguments that start it again in a conversation, with a
	// message for the model. It is nil if this invocation cannot be resumed.
	Restart func(c Conversation, message string) []string
}

// Tools runs the programs from which doctor's checks take their facts.
type Tools interface {
	Output(program string, args ...string) (string, error)
}

// Check is one line of nd7 doctor. It is a warning if it has a Fix.
type Check struct{ Name, Detail, Fix string }
