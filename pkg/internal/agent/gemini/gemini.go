// Package gemini is nd7's knowledge of Google's Gemini CLI.
package gemini

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/subosito/gotenv"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Spec is Gemini CLI. It takes hooks only from the user's own files and from root's, so nd7 adds none.
var Spec = &agent.Spec{
	Name: "gemini", Title: "Gemini CLI",
	Installed: []string{"/@google/gemini-cli/bundle/gemini.js"},
	Package:   "@google/gemini-cli", Tested: "0.72.0",
	Programs:        []string{"/bin/sh", "bash", "pgrep"},
	Variables:       []string{"GEMINI_", "GOOGLE_API_KEY"},
	APIHosts:        []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
	BaseURLVariable: "GOOGLE_GEMINI_BASE_URL",
	// This serves its telemetry.
	OptionalHosts: []string{"play.googleapis.com"},
	TempPrefix:    "gemini-",
	Dir:           dirName, DirVariable: homeVar,
	Syntax: cmdline.Syntax{
		Switches: strings.Fields("-d --debug --skip-trust -s --sandbox --no-sandbox -y --yolo --screen-reader --raw-output --accept-raw-output-risk"),
		Single: strings.Fields(`-m --model -p --prompt -i --prompt-interactive --approval-mode --session-id --session-file -o --output-format
			--policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions --include-directories`),
		Optional: []string{"-r", "--resume"},
	},
	State: state, Configure: configure, Mentions: mentions,
	Resuming: agent.Resuming{Saved: saved, Resume: resume, Restartable: resumable, Restart: restart},
}

const (
	dirName = ".gemini"
	// homeVar names the directory that holds dirName.
	homeVar = "GEMINI_CLI_HOME"
)

func state(h agent.Host, f *agent.Files) {
	if h.Env.Get(homeVar) != "" {
		f.Dir = f.In(dirName)
	}
	f.Below, f.Beside = dirName, []string{".agents"}
	f.Contents = agent.Contents{
		DataDirs:  []string{tempName},
		Transient: []string{registryName, historyName},
		Remade:    []string{"*.bak"},
		Copies: slices.Concat(f.Copies("settings.json", trustName),
			f.Data("gemini-credentials.json", "mcp-oauth-tokens.json", "a2a-oauth-tokens.json", "google_accounts.json", "installation_id", "state.json"),
			[]agent.Copy{{Name: "oauth_creds.json", Real: f.In("oauth_creds.json"), Removable: true}}),
	}
	// Its checkpoints are git repositories, whose config and hooks it would run.
	f.Keep = func(store string, f *agent.Files) {
		f.Contents.InStore = map[string]string{historyName: filepath.Join(store, historyName) + "/"}
	}
	f.Divide = func(p agent.Project, f *agent.Files) { divide(h, p, f) }
}

var isRegion = lazy.Regexp(`^[a-z]+-[a-z]+\d+$`)

func configure(i *agent.Invocation) (_ agent.Route, err error) {
	needs := &i.Needs
	own, _ := gotenv.Unmarshal(agent.SettingsText(i.Files.In(".env"))) // It returns the lines before one that it cannot read.
	get := func(name string) string { return cmp.Or(i.Env.Get(name), own[name]) }
	needs.BaseURL = cmp.Or(get(i.Spec.BaseURLVariable), get("GOOGLE_VERTEX_BASE_URL"), get("CODE_ASSIST_ENDPOINT"))
	needs.Servers = servers(i)
	needs.Shell = "bash" // Its commands are for bash, whatever the user's shell is.
	for _, list := range i.Args.Values("--include-directories") {
		needs.Dirs = append(needs.Dirs, strings.Split(list, ",")...)
	}
	if get("GOOGLE_GENAI_USE_VERTEXAI") == "true" {
		needs.Hosts = []string{"aiplatform.googleapis.com"}
		if region := get("GOOGLE_CLOUD_LOCATION"); isRegion().MatchString(region) {
			needs.Hosts = append(needs.Hosts, region+"-aiplatform.googleapis.com")
		}
		if get("GOOGLE_API_KEY") == "" {
			needs.SignIn = []agent.SignInPath{agent.VertexLogin(get)}
		}
	}
	needs.Keychain = inKeychain(i)
	needs.Limits, err = limits(i)
	return invocation{i}.route, err
}

// servers returns the MCP servers of the user's settings and extensions.
func servers(i *agent.Invocation) (found []agent.Server) {
	files, _ := glob.Expand(glob.Join(i.Files.Dir, "extensions/*/gemini-extension.json")) // The pattern is valid, and reaches one level down.
	for _, s := range loadSettings(i) {
		if !s.inProject {
			files = append(files, s.file)
		}
	}
	for _, file := range files {
		found = append(found, i.MCPServersIn("", file)...)
	}
	return found
}

func mentions(i *agent.Invocation) (found []agent.Mention) {
	for _, s := range loadSettings(i) {
		found = append(found, i.ServersMention(s.file, string(s.Servers)))
	}
	return found
}
