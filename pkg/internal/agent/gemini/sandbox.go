package gemini

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/subosito/gotenv"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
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
	Security struct {
		ToolSandboxing *bool
		Auth           struct{ SelectedType string }
	}
	Servers json.RawMessage `json:"mcpServers"`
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

func switchesOn(value string) bool { return value != "" && value != "0" && value != "false" }

func (s *sandbox) choose(value string) {
	s.Enabled = switchesOn(value)
	if value != "1" && value != "true" {
		s.Command = value
	}
}

// loadSettings returns the settings files, the weakest first.
func loadSettings(i *agent.Invocation) []settings {
	system := "/etc/gemini-cli/settings.json"
	if i.System == policy.Darwin {
		system = "/Library/Application Support/GeminiCli/settings.json"
	}
	system = cmp.Or(i.Env.Get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), system)
	all := []settings{
		{file: cmp.Or(i.Env.Get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json"))},
		{file: i.Files.In("settings.json")},
		{file: filepath.Join(i.Dir, dirName, "settings.json"), inProject: true},
		{file: system},
	}
	for n := range all {
		agent.LoadJSON(all[n].file, &all[n])
	}
	return all
}

// limits lets the project's settings narrow the user's, and not widen them.
func limits(i *agent.Invocation) (*agent.Limits, error) {
	all := loadSettings(i)
	for _, s := range slices.Backward(all) {
		if s.Security.ToolSandboxing == nil {
			continue
		}
		if !*s.Security.ToolSandboxing {
			break
		}
		return nil, ui.Notef("%s sets security.toolSandboxing, which cannot start inside this sandbox, and which nd7 cannot switch off", ui.Tilde(s.file, i.Home)).
			Hint("set it to false there")
	}
	value, origin := sandboxVariable(i)
	own, err := limitsOf(i, slices.DeleteFunc(slices.Clone(all), func(s settings) bool { return s.inProject }), value, origin)
	withProject, projectErr := limitsOf(i, all, value, origin)
	return own.And(withProject), cmp.Or(err, projectErr)
}

var (
	// shortFlags matches -s, alone or among the other switches.
	shortFlags = lazy.Regexp(`^-[dy]*s[dy]*$`)
	// sandboxLines picks the variable's line, since Gemini CLI skips any other that it cannot read.
	sandboxLines = lazy.Regexp(`(?m)^[^#\n]*\b` + sandboxVar + `\s*=.*$`)
)

// sandboxVariable returns the value that Gemini CLI takes for sandboxVar and where it comes from, or "".
func sandboxVariable(i *agent.Invocation) (value, origin string) {
	if value := strings.ToLower(strings.TrimSpace(i.Env.Get(sandboxVar))); value != "" {
		return value, sandboxVar
	}
	var files []string
	for dir := i.Inside(i.Dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		files = append(files, filepath.Join(i.Resolve(dir), dirName, ".env"), filepath.Join(i.Resolve(dir), ".env"))
	}
	// A session may have written one of these files, so they can only switch the sandbox on.
	for _, file := range append(files, i.Files.In(".env"), filepath.Join(i.Home, ".env")) {
		variables, _ := gotenv.Unmarshal(sandboxLines().FindString(agent.SettingsText(file)))
		if value := strings.ToLower(variables[sandboxVar]); switchesOn(value) {
			return value, file
		}
	}
	return "", ""
}

// limitsOf returns the limits of the sandbox that some settings, then the options, and then the variable choose.
func limitsOf(i *agent.Invocation, all []settings, variable, variableOrigin string) (*agent.Limits, error) {
	var chosen sandbox
	var origin string
	for _, s := range all {
		if s.Tools.Sandbox != nil {
			chosen, origin = *s.Tools.Sandbox, s.file
		}
	}
	for _, arg := range i.Args {
		if shortFlags().MatchString(arg.Name) || arg.Name == "--sandbox" || arg.Name == "--no-sandbox" {
			chosen, origin = sandbox{Enabled: arg.Name != "--no-sandbox" && !slices.Contains(arg.Values, "false")}, "--sandbox"
		}
	}
	if variable != "" {
		chosen.choose(variable)
		origin = variableOrigin
	}
	if !chosen.Enabled {
		return nil, nil
	}
	home := glob.Quote(i.Home)
	l := &agent.Limits{Origin: origin, Off: "set " + sandboxVar + "=false", Filtered: chosen.NetworkAccess != nil && !*chosen.NetworkAccess}
	for _, path := range chosen.AllowedPaths {
		l.Readable = append(l.Readable, glob.Quote(i.Abs(path)))
	}
	if chosen.Command != seatbelt && (chosen.Command != "" || i.System != policy.Darwin) {
		l.Hidden = []string{home} // A container has none of it.
		return l, nil
	}
	l.Hidden = []string{glob.Join(i.Dir, "**/{.env,.env.*}")}
	l.Writable = []string{home + "/.npm", home + "/.cache"}
	switch profile := cmp.Or(i.Env.Get(profileVar), "permissive-open"); profile {
	case "permissive-open", "restrictive-open":
	case "strict-open":
		l.Hidden = append(l.Hidden, home)
		l.Readable = append(l.Readable, home+"/{.npm,.cache,.gitconfig,.nvm,.fnm,.node,.config}")
	default:
		return nil, ui.Notef("%s names the profile %q for Gemini CLI's own sandbox, whose limits nd7 cannot keep", profileVar, profile).
			Hint("to start without that sandbox's limits, " + l.Off)
	}
	return l, nil
}
