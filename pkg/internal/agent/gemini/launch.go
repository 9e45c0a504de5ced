package gemini

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// shellToolVar is set for the commands of the shell tool, and not for hooks or MCP servers.
const shellToolVar = "GEMINI_CLI_IN_SHELL"

var syntax = cmdline.Syntax{
	Switches: strings.Fields("-d --debug --skip-trust -s --sandbox --no-sandbox -y --yolo --screen-reader --raw-output --accept-raw-output-risk"),
	Single: strings.Fields(`-m --model -p --prompt -i --prompt-interactive --approval-mode --session-id --session-file -o --output-format
		--policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions --include-directories`),
	Optional: []string{"-r", "--resume"},
}

// invocation is one start of Gemini CLI.
type invocation struct {
	host     agent.Host
	program  string
	args     cmdline.Args
	began    time.Time
	settings []settings
	// sandbox is nil if Gemini CLI would run without its own.
	sandbox *agent.Limits
}

// Prepare implements [agent.Agent].
func (Agent) Prepare(h agent.Host, command []string, _ agent.Settings) (agent.Invocation, error) {
	i := &invocation{host: h, program: command[0], args: syntax.Split(command[1:]), began: time.Now(), settings: loadSettings(h)}
	var err error
	i.sandbox, err = i.limits()
	return i, err
}

func (*invocation) Agent() agent.Agent { return Agent{} }

func (i *invocation) Needs() agent.Needs {
	get := i.host.Env.Get
	// Its commands are for bash, whatever the user's shell is.
	needs := agent.Needs{Variables: []string{"GEMINI_", "GOOGLE_API_KEY"}, BaseURL: get(baseURLVar), Shell: "bash", Limits: i.sandbox}
	for _, list := range i.args.Values("--include-directories") {
		needs.Dirs = append(needs.Dirs, strings.Split(list, ",")...)
	}
	if get("GOOGLE_GENAI_USE_VERTEXAI") != "true" {
		return needs
	}
	needs.Hosts = []string{"aiplatform.googleapis.com"}
	if region := get("GOOGLE_CLOUD_LOCATION"); isRegion().MatchString(region) {
		needs.Hosts = append(needs.Hosts, region+"-aiplatform.googleapis.com")
	}
	if get("GOOGLE_API_KEY") == "" {
		path := cmp.Or(get("GOOGLE_APPLICATION_CREDENTIALS"), get("CLOUDSDK_CONFIG"), "~/.config/gcloud")
		needs.SignIn = []agent.SignInPath{{Provider: "Vertex", Path: path}}
	}
	return needs
}

var isRegion = lazy.Regexp(`^[a-z]+-[a-z]+\d+$`)

func (i *invocation) Wanted(names []string) (wanted []agent.WantedVariable) {
	for _, s := range i.settings {
		wanted = append(wanted, i.host.WantedByServers(s.file, string(s.Servers), names)...)
	}
	return wanted
}

func (i *invocation) Launch(s agent.Session) (agent.Launch, error) {
	l := agent.Launch{Args: append([]string{i.program}, i.args.Words()...), Routed: true, Unwrap: unwrap, Restart: i.restarter()}
	l.WatchesKeys = i.args.Has("-p", "--prompt")
	// It finds bash on PATH, and runs its hooks with it too.
	shell, err := agent.FrontEnd{Prelude: []string{agent.LeavePath}, Unless: `[ -z "${` + shellToolVar + `-}" ]`}.Install(s, &l)
	if err != nil {
		return agent.Launch{}, err
	}
	l.Env = s.Env.Without(shellToolVar).With("PATH", filepath.Dir(shell)+":"+s.Env.Get("PATH")).With(sandboxVar, "false")
	// Needs.Shell has changed the variable, which the user's programs read too.
	l.Env = l.Env.Without("SHELL")
	if own := i.host.Env.Get("SHELL"); own != "" {
		l.Env = l.Env.With("SHELL", own)
	}
	i.keepTrustInSession(s, &l)
	err = s.AddProcessTools(&l)
	return l, err
}

// wrapper matches the script that Gemini CLI puts around a command. nd7 may have only the start of a long one.
var wrapper = lazy.Regexp(`(?s)^shopt -u [a-z ]+; (?:_bgpids_file=[^\n]*\n\(\n *trap [^\n]*\n)?(.*?)(?:\n\)\n__code=\$\?\nexit \$__code)?$`)

func unwrap(script string) string {
	if m := wrapper().FindStringSubmatch(script); m != nil {
		return m[1]
	}
	return script
}
