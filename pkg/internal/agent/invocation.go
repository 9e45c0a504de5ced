package agent

import (
	"cmp"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Invocation is one start of an agent.
type Invocation struct {
	Host
	Spec     *Spec
	Files    Files
	Program  string
	Args     cmdline.Args
	Settings Settings
	Began    time.Time
	Needs    Needs
	route    Route
}

// Needs is what the policy must allow for a command line and the agent's own settings.
type Needs struct {
	// Variables and BaseURL begin as the Spec has them.
	Variables []string
	BaseURL   string
	// Hosts pass the network filter, as Spec.APIHosts do.
	Hosts []string
	// Servers are the other hosts that the user's own settings name. They pass the filter unless its own sandbox limits the hosts.
	Servers []Server
	// Env holds the variables that the user's own settings give to its commands.
	Env environ.Env
	// SignIn is the paths that it signs in with. The user is told of any that is hidden.
	SignIn []SignInPath
	// Keychain says what it keeps in a Mac's keychain and reaches through the Security framework, as in "its login". It may be "".
	Keychain string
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
type SignInPath struct {
	Provider, Path string
	// AWSProfile, unless it is "", is all that the agent needs of the path.
	AWSProfile string
}

// VertexLogin returns where Google's libraries look for a login.
func VertexLogin(getenv func(string) string) SignInPath {
	return SignInPath{Provider: "Vertex", Path: cmp.Or(getenv("GOOGLE_APPLICATION_CREDENTIALS"), getenv("CLOUDSDK_CONFIG"), "~/.config/gcloud")}
}

// Prepare reads the agent's command line, whose first word is the program, and its own settings.
func (s *Spec) Prepare(h Host, command []string, settings Settings) (*Invocation, error) {
	i := &Invocation{
		Host: h, Spec: s, Files: s.Files(h), Program: command[0], Args: s.Syntax.Split(command[1:]), Settings: settings, Began: time.Now(),
		Needs: Needs{Variables: slices.Clone(s.Variables), BaseURL: h.Env.Get(s.BaseURLVariable)},
	}
	if words := i.Args.Subcommand(); len(words) > 0 && slices.Contains(s.Updates, words[0]) && !i.Args.Has("-h", "--help") {
		return nil, ui.Notef("a session cannot change %s itself; run this outside nd7", s.Title).Hint(i.OutsideCommand())
	}
	var err error
	i.route, err = s.Configure(i)
	return i, err
}

// OutsideCommand is a shell line that runs the subcommand without nd7, even where the agent's name is an alias for `nd7 run NAME`.
func (i *Invocation) OutsideCommand() string {
	return "command " + i.Spec.Name + " " + shellword.Join(i.Args.Subcommand()...)
}
