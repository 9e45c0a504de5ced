// Package claude is nd7's knowledge of Claude Code: where it keeps its files,
// how it takes a hook, and which of its settings get in the way.
package claude

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Spec is Claude Code.
var Spec = &agent.Spec{
	Name: "claude", Title: "Claude Code",
	Installed: []string{"/@anthropic-ai/claude-code", "/claude/versions/"},
	Package:   "@anthropic-ai/claude-code@2.1", Tested: "2.1.278 to 2.1.x",
	Settings: []agent.Setting{{Key: "rewrite", Values: []string{string(hook.None), string(hook.Quoted)}}, {Key: "prompts"}},
	// It runs these to take its snapshot of the shell, to start hooks, and to find the processes of a command that it stops.
	Programs:        []string{"/bin/sh", "bash", "cat", "grep", "head", "cut", "sed", "awk", "env", "id", "ps"},
	Variables:       []string{"ANTHROPIC_", "CLAUDE_CODE_"},
	APIHosts:        []string{"api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com"},
	BaseURLVariable: "ANTHROPIC_BASE_URL",
	// These serve its release notes, plugins, updates and telemetry.
	OptionalHosts: []string{"downloads.claude.ai", "http-intake.logs.us5.datadoghq.com", connectorHost},
	SharedHosts:   []string{"raw.githubusercontent.com", "github.com"},
	TempPrefix:    "claude-", TempVariable: tempDirVar,
	// Every Claude Code of the user's listens for messages there, unconfined ones too.
	Harmless: []string{"/tmp/cc-socks", "/private/tmp/cc-socks"},
	Dir:      ".claude", DirVariable: configDirVar,
	Syntax: syntax, Updates: []string{"update", "upgrade", "install"},
	State: state, Configure: configure, Mentions: mentions, Hook: agent.JSONHook(answerEvent), Supports: supports, Checks: checks,
	Resuming: agent.Resuming{Saved: agent.SavedIn("projects/*/ID.jsonl"), Resume: resume, Continue: goOn, Restartable: restartable, Restart: restart},
}

// invocation is one start of Claude Code.
type invocation struct {
	*agent.Invocation
	// flag is the JSON of the last --settings, the only one that counts.
	flag    []byte
	sources sources
	rewrite hook.Form
	plugins pluginSearch
}

func configure(base *agent.Invocation) (agent.Route, error) {
	flag, err := settingsFlag(base.Args)
	if err = cmp.Or(err, refuseBackground(base.Args)); err != nil {
		return nil, err
	}
	i := &invocation{Invocation: base, flag: flag, rewrite: hook.Form(base.Settings["rewrite"])}
	i.sources = i.loadSettings()
	i.plugins.found = map[string]string{}
	i.addNeeds(&i.Needs)
	return i.route, nil
}

func (i *invocation) loadSettings() sources {
	return load(i.Files, i.Dir, i.flag).selected(i.Args)
}

// addNeeds ignores the project's settings, which a session may have written.
func (i *invocation) addNeeds(needs *agent.Needs) {
	trusted := i.sources.trusted()
	get := func(name string) string { return trusted.getenv(name, i.Env.Get) }
	needs.BaseURL = get(i.Spec.BaseURLVariable)
	addProvider(needs, get)
	needs.Servers = i.servers(trusted)
	for _, s := range trusted {
		for _, name := range slices.Sorted(maps.Keys(s.Env)) {
			needs.Env = needs.Env.With(name, get(name))
		}
	}
	if isTrue(get("CLAUDE_CODE_ENABLE_TELEMETRY")) {
		for _, signal := range []string{"", "METRICS_", "LOGS_", "TRACES_"} {
			name := "OTEL_EXPORTER_OTLP_" + signal + "ENDPOINT"
			needs.Servers = append(needs.Servers, agent.ServersAt(name, get(name))...)
		}
	}
	needs.Dirs = i.Args.Values("--add-dir")
	needs.Shell = get(shellVar)
	needs.Limits = i.limits()
	for provider, prefix := range map[string]string{"BEDROCK": "AWS_", "VERTEX": "GOOGLE_APPLICATION_", "FOUNDRY": "AZURE_"} {
		if isTrue(get("CLAUDE_CODE_USE_" + provider)) {
			needs.Variables = append(needs.Variables, prefix)
		}
	}
	if isTrue(get("CLAUDE_CODE_USE_BEDROCK")) && get("AWS_ACCESS_KEY_ID") == "" && get("AWS_BEARER_TOKEN_BEDROCK") == "" {
		needs.SignIn = append(needs.SignIn, agent.SignInPath{Provider: "Bedrock", Path: cmp.Or(get("AWS_SHARED_CREDENTIALS_FILE"), "~/.aws"), AWSProfile: cmp.Or(get("AWS_PROFILE"), "default")})
	}
	if isTrue(get("CLAUDE_CODE_USE_VERTEX")) {
		needs.SignIn = append(needs.SignIn, agent.VertexLogin(get))
	}
	// The browser cannot be started from a session, and cannot reach the port on which Claude Code waits for it.
	if words := append(i.Args.Subcommand(), "", ""); words[0] == "setup-token" || slices.Equal(words[:2], []string{"auth", "login"}) {
		needs.Outside = []ui.Note{ui.Notef("your browser cannot reach a session, so open the address that follows and paste the code, or sign in outside nd7").Hint(i.OutsideCommand())}
	}
}
