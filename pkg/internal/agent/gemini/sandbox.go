package gemini

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/subosito/gotenv"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/jsonc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	sandboxVar = "GEMINI_SANDBOX"
	profileVar = "SEATBELT_PROFILE"
	seatbelt   = "sandbox-exec"
)

// settings is the part of one settings file that matters to nd7.
type settings struct {
	file string
	// inProject is true for the file that a session may have written.
	inProject bool

	Tools    struct{ Sandbox *sandbox }
	Security struct{ ToolSandboxing *bool }
	Servers  json.RawMessage `json:"mcpServers"`
}

// sandbox is the setting tools.sandbox.
type sandbox struct {
	Enabled       bool
	Command       string
	AllowedPaths  []string
	NetworkAccess *bool
}

// UnmarshalJSON takes the setting's short forms too: a boolean, or the name of a command.
func (s *sandbox) UnmarshalJSON(text []byte) error {
	type long sandbox
	if strings.HasPrefix(string(text), "{") {
		return json.Unmarshal(text, (*long)(s))
	}
	s.choose(strings.Trim(string(text), `"`))
	return nil
}

func (s *sandbox) choose(value string) {
	s.Enabled = !slices.Contains([]string{"", "0", "false"}, value)
	if value != "1" && value != "true" {
		s.Command = value
	}
}

// loadSettings returns the settings files, the weakest first. Gemini CLI reports one that it cannot read.
func loadSettings(h agent.Host) []settings {
	system := "/etc/gemini-cli/settings.json"
	if h.System == policy.Darwin {
		system = "/Library/Application Support/GeminiCli/settings.json"
	}
	system = cmp.Or(h.Env.Get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), system)
	all := []settings{
		{file: cmp.Or(h.Env.Get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json"))},
		{file: filepath.Join(directory(h), "settings.json")},
		{file: filepath.Join(h.Dir, ".gemini", "settings.json"), inProject: true},
		{file: system},
	}
	for n := range all {
		_ = jsonc.Unmarshal(jsonc.Read(all[n].file), &all[n])
	}
	return all
}

// limits lets the project's settings narrow the user's, and not widen them.
func (i *invocation) limits() (*agent.Limits, error) {
	for _, s := range slices.Backward(i.settings) {
		if s.Security.ToolSandboxing == nil {
			continue
		}
		if !*s.Security.ToolSandboxing {
			break
		}
		return nil, ui.Notef("%s sets security.toolSandboxing, which cannot start inside this sandbox, and which nd7 cannot switch off", ui.Tilde(s.file, i.host.Home)).
			Hint("set it to false there")
	}
	own, err := i.limitsOf(slices.DeleteFunc(slices.Clone(i.settings), func(s settings) bool { return s.inProject }))
	withProject, projectErr := i.limitsOf(i.settings)
	return own.And(withProject), cmp.Or(err, projectErr)
}

// chosenSandbox returns the sandbox that Gemini CLI would use, and what asks for it.
func (i *invocation) chosenSandbox(all []settings) (chosen sandbox, origin string) {
	for _, s := range all {
		if s.Tools.Sandbox != nil {
			chosen, origin = *s.Tools.Sandbox, s.file
		}
	}
	for _, arg := range i.args {
		if shortFlags().MatchString(arg.Name) || arg.Name == "--sandbox" || arg.Name == "--no-sandbox" {
			chosen, origin = sandbox{Enabled: arg.Name != "--no-sandbox" && !slices.Contains(arg.Values, "false")}, "--sandbox"
		}
	}
	if value := strings.ToLower(strings.TrimSpace(i.host.Env.Get(sandboxVar))); value != "" {
		chosen.choose(value)
		return chosen, sandboxVar
	}
	// A session may have written one of these files, so they can only switch the sandbox on.
	for _, file := range i.envFiles() {
		variables, _ := gotenv.StrictParse(bytes.NewReader(sandboxLines().Find(jsonc.Read(file))))
		fromFile := chosen
		fromFile.choose(strings.ToLower(variables[sandboxVar]))
		if fromFile.Enabled {
			return fromFile, file
		}
	}
	return chosen, origin
}

var (
	// shortFlags matches -s, alone or among the other switches.
	shortFlags = lazy.Regexp(`^-[dy]*s[dy]*$`)
	// sandboxLines picks the variable's line, since Gemini CLI skips any other that it cannot read.
	sandboxLines = lazy.Regexp(`(?m)^[^#\n]*\b` + sandboxVar + `\s*=.*$`)
)

// envFiles returns the files from which Gemini CLI may take variables.
func (i *invocation) envFiles() (files []string) {
	for dir := i.host.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		files = append(files, filepath.Join(dir, ".gemini", ".env"), filepath.Join(dir, ".env"))
	}
	return append(files, filepath.Join(directory(i.host), ".env"), filepath.Join(i.host.Home, ".env"))
}

func (i *invocation) limitsOf(all []settings) (*agent.Limits, error) {
	chosen, origin := i.chosenSandbox(all)
	if !chosen.Enabled {
		return nil, nil
	}
	home := glob.Quote(i.host.Home)
	l := &agent.Limits{Origin: origin, Off: "set " + sandboxVar + "=false", Filtered: chosen.NetworkAccess != nil && !*chosen.NetworkAccess}
	for _, path := range chosen.AllowedPaths {
		l.Readable = append(l.Readable, glob.Quote(i.host.Abs(path)))
	}
	if chosen.Command != seatbelt && (chosen.Command != "" || i.host.System != policy.Darwin) {
		l.Hidden = []string{home} // A container has none of it.
		return l, nil
	}
	l.Hidden = []string{glob.Join(i.host.Dir, "**/{.env,.env.*}")}
	l.Writable = []string{home + "/.npm", home + "/.cache"}
	switch profile := cmp.Or(i.host.Env.Get(profileVar), "permissive-open"); profile {
	case "permissive-open", "restrictive-open":
	case "strict-open":
		l.Hidden = append(l.Hidden, home)
		l.Readable = append(l.Readable, home+"/{.npm,.cache,.gitconfig,.nvm,.fnm,.node,.config}")
	default:
		return nil, ui.Note{Text: fmt.Sprintf("%s names the profile %q for Gemini CLI's own sandbox, whose limits nd7 cannot keep", profileVar, profile)}.
			Hint("to start without that sandbox's limits, " + l.Off)
	}
	return l, nil
}
