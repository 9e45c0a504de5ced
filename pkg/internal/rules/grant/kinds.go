package grant

import "github.com/nd7-dev/nd7/pkg/policy"

// Kind is a kind of grant. Its text is both its flag and its config key.
type Kind string

// The kinds. Hide and Without narrow a session, and are given in the same ways as the rest.
const (
	Write   Kind = "write"
	Read    Kind = "read"
	Connect Kind = "connect"
	Listen  Kind = "listen"
	Host    Kind = "host"
	Exec    Kind = "exec"
	Secret  Kind = "secret"
	Hide    Kind = "hide"
	Preset  Kind = "preset"
	Without Kind = "without"
	Env     Kind = "env"
)

// Reach says which processes a grant applies to when it is made during a session.
type Reach int

// The values of Reach.
const (
	// StartOnly cannot be granted during a session.
	StartOnly Reach = iota
	// Commands applies to the commands that go through nd7-exec from then on.
	Commands
	// Session applies at once to the whole session where nd7's proxy or a mount can serve it, and is like Commands elsewhere.
	Session
	// Restarted applies only once the agent has been restarted.
	Restarted
)

// Spec describes a kind. The flags, the config's schema, `nd7 why` and the messages all read it.
type Spec struct {
	Kind Kind
	// Usage is the flag's help. The word in backquotes names its value.
	Usage string
	// Verb goes between "the session can" and the value.
	Verb string
	// Op is the operation that the grant allows, for a kind that stands for one rule.
	Op    policy.Op
	Reach Reach
	// Commas is true if one flag can hold several values. A path may contain a comma, so it is false for paths.
	Commas bool
	// parse checks a value, and returns the rule's target. It is nil for the name of a preset or a secret.
	parse func(value string) (policy.Rule, error)
}

// Specs lists every kind, in the order in which a policy holds their rules.
var Specs = []Spec{
	{Kind: Write, Usage: "a `PATH` to write", Verb: "write", Op: policy.OpWrite, Reach: Commands, parse: parsePath},
	{Kind: Read, Usage: "a closed or hidden `PATH` to read", Verb: "read", Op: policy.OpRead, Reach: Session, parse: parsePath},
	{Kind: Connect, Usage: "a `TARGET` to reach: PORT on this machine, HOST:PORT, or a socket's path", Verb: "connect to", Op: policy.OpConnect, Reach: Session, parse: parseConnect},
	{Kind: Listen, Usage: "the `PORT` of a server inside that you can reach, or OUTSIDE:INSIDE", Verb: "be reached on port", Op: policy.OpListen, Reach: Session, parse: parseListen},
	{Kind: Host, Usage: "a host that passes the filter: `NAME` or *.suffix", Verb: "reach", Op: policy.OpConnect, Reach: Session, parse: parseHost},
	{Kind: Exec, Usage: "a program or directory, by `PATH`, for the exec allowlist; one at the start switches that on", Verb: "run", Op: policy.OpExec, Reach: Commands, parse: parsePath},
	{Kind: Secret, Usage: "a token to use without seeing it, by `NAME`: github, gitlab or git@HOST, each also with :read or :all; npm, aws:PROFILE or VAR[:HEADER]@HOST[,HOST]", Verb: "use the secret", Reach: Commands},
	{Kind: Hide, Usage: "a `PATH` to hide, or a pattern such as '*.pem'", parse: parsePath},
	{Kind: Preset, Usage: "a preset to add, by `NAME`; nd7 presets lists them", Verb: "use the preset", Reach: Commands, Commas: true},
	{Kind: Without, Usage: "a default `PRESET` to leave out, or all", Commas: true},
	{Kind: Env, Usage: "a variable to keep although it looks secret, by `NAME`", Verb: "read the variable", Reach: Restarted, Commas: true, parse: parseVariable},
}

// Spec returns a kind's row of Specs. It is the zero Spec for an unknown kind.
func (k Kind) Spec() Spec {
	for _, s := range Specs {
		if s.Kind == k {
			return s
		}
	}
	return Spec{}
}
