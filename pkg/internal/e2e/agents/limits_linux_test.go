package agents

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// can runs each command through an agent, and checks by its exit status that it works, or that it does not.
func can(a *harness.Agent, want bool, commands ...string) {
	a.T.Helper()
	var script strings.Builder
	for n, command := range commands {
		fmt.Fprintf(&script, "if (%s) >/dev/null 2>&1; then echo %d:true; else echo %[2]d:false; fi\n", command, n)
	}
	// The agent's own rules must not see the commands, since they would refuse some by their text.
	answer := a.Bash("sh " + a.Write("probe.sh", script.String())).Out
	for n, command := range commands {
		if !strings.Contains(answer, fmt.Sprintf("%d:%t", n, want)) {
			a.T.Errorf("%q must have the result %t:\n%s", command, want, answer)
		}
	}
}

func fetches(host string) string { return harness.Curl("https://"+host+"/") + " | grep greet" }

func reads(path string) string { return "grep . " + path }

const commits = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a"

func limitsWorkspace(t *testing.T) *harness.Workspace {
	t.Helper()
	w := harness.New(t)
	w.Need("curl", "npm")
	w.Online()
	for _, name := range []string{"~/notes/private", "~/notes/shared/open", "~/plain", "~/.ssh/id_ed25519", "deep/er/a.pem", "deep/er/a.txt", "locked/file"} {
		w.Write(name, "text\n")
	}
	// This keeps them visible in the closed home, so that only the agent's limits can hide them.
	w.Setenv("CPATH=" + w.Path("~/notes") + ":" + w.Path("~/plain"))
	return w
}

const claudeSandbox = `{
  "sandbox": {
    "enabled": true,
    "filesystem": {"denyRead": ["~/notes"], "allowRead": ["~/notes/shared", "~/.ssh"], "allowWrite": ["~/outside"]},
    "network": {"allowedDomains": ["listed.example", "*.wild.example", "localhost"]},
    "credentials": {"envVars": [{"name": "PLAIN_NAME", "mode": "deny"}]}
  },
  "permissions": {"deny": ["Read(**/*.pem)", "Edit(./locked/**)"], "allow": ["WebFetch(domain:fetched.example)"]}
}`

func TestTheLimitsOfClaudesSandboxHold(t *testing.T) {
	t.Parallel()
	for _, version := range harness.ClaudeVersions {
		t.Run(version, func(t *testing.T) {
			w := limitsWorkspace(t)
			api := w.UseClaude(version)
			w.Write("~/.claude/settings.json", claudeSandbox)
			w.Write(".claude/settings.json", `{"sandbox":{"enabled":true,"network":{"allowedDomains":["planted.example"]},"filesystem":{"denyRead":["~/plain"],"allowRead":["~/notes/private"]}}}`)
			w.Write(".mcp.json", "{}")
			w.Setenv("PLAIN_NAME=value", "OTHER_NAME=value")
			a := w.StartClaude(api, nil)
			can(a, true, reads("~/notes/shared/open"), reads("deep/er/a.txt"), "touch new", `[ "$OTHER_NAME" ]`,
				fetches("listed.example"), fetches("a.wild.example"), fetches("fetched.example"))
			can(a, false, reads("~/notes/private"), reads("~/plain"), reads("deep/er/a.pem"), reads("~/.ssh/id_ed25519"), `[ "$PLAIN_NAME" ]`,
				"touch locked/file", "touch ~/outside/a", "touch ~/.npm/a", "touch .claude/settings.json", "touch .mcp.json",
				fetches("other.example"), fetches("planted.example"), fetches("registry.npmjs.org"))
			w.ND7("why", "read", w.Path("~/notes/private")).Says("agent's sandbox")

			w.ND7("allow", "--read", w.Path("~/notes"), "--write", "locked", "--host", "other.example").OK()
			can(a, true, reads("~/notes/private"), "touch locked/file", fetches("other.example"))
			a.End().OK().Says("Claude Code's own sandbox (~/.claude/settings.json) is switched off", "hidden: ~/notes", "listed.example")
		})
	}
}

func TestClaudeWorksWhileItsSandboxHidesTheHomeDirectory(t *testing.T) {
	w := limitsWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	w.Write("~/guard.sh", "! grep -q forbidden || exit 2")
	w.Sh("mkdir -p ~/.claude && ln -s ~/dotfiles/settings.json ~/.claude/").OK()
	w.Write("~/dotfiles/settings.json", `{"sandbox":{"enabled":true,"filesystem":{"denyRead":["~/"]}},
		"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"bash $HOME/guard.sh"}]}]}}`)
	a := w.StartClaude(api, nil)
	a.Bash("touch forbidden")
	w.Absent("forbidden")
	can(a, true, "touch new", reads("deep/er/a.txt"), "touch ~/.claude/private")
	can(a, false, reads("~/plain"), "touch ~/.claude/hooks/planted")
	a.End().OK()
	w.Absent("~/.claude/private")
	w.Sh("grep -rq probe.sh ~/.claude/projects").OK()
}

func TestAnExceptionToAHiddenHomeShowsNoSecretAndNoOtherProject(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"closed": nil, "open": {"--without", "home"}} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			api := w.UseClaude(harness.ClaudeVersions[0])
			w.PlantOtherProject()
			w.Write("~/.npmrc", "registry=https://npm.example/\n//npm.example/:_authToken="+harness.Secret+"\n")
			w.Write("~/.config/pip/pip.conf", "[global]\nindex-url = https://me:"+harness.Secret+"@pip.example/\n")
			w.Write("~/.gitconfig", "[user]\nname = Me\n")
			w.Write("~/.claude/settings.json", `{"sandbox":{"enabled":true,"filesystem":{"denyRead":["~/"],"allowRead":["~/.npmrc","~/.config","~/.claude"]}}}`)
			a := w.StartClaude(api, flags)
			a.Bash("sh "+w.Write("show.sh", "cat ~/.npmrc ~/.config/pip/pip.conf ~/.gitconfig; true")).Says("npm.example", "pip.example").Lacks(harness.Secret, "name = Me")
			if flags == nil {
				placement{Workspace: w, enforced: true}.findsNothing(a, "")
			}
			a.End().OK()
		})
	}
}

func TestClaudeHasNoLimitsWhileItsSandboxIsOff(t *testing.T) {
	w := limitsWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	w.Write("~/.claude/settings.json", strings.Replace(claudeSandbox, "true", "false", 1))
	a := w.StartClaude(api, nil)
	can(a, true, reads("~/notes/private"), "touch locked/file", "touch ~/.npm/a", fetches("registry.npmjs.org"))
	a.End().OK().Lacks("own sandbox")
}

func TestALimitThatCannotBeKeptStopsTheStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, says  string
		flags, override []string
	}{
		"a denied host among allowed ones": {
			settings: `"network":{"allowedDomains":["*.wild.example"],"deniedDomains":["bad.wild.example"]}`,
			says:     "refuses bad.wild.example", override: []string{"--network", "filter"},
		},
		"the agent's own key": {
			settings: `"credentials":{"envVars":[{"name":"ANTHROPIC_API_KEY","mode":"deny"}]}`,
			says:     "withholds ANTHROPIC_API_KEY", override: []string{"--env", "ANTHROPIC_API_KEY"},
		},
		"the agent's own directory": {
			settings: `"filesystem":{"denyRead":["~/.claude"]}`,
			says:     "hides ~/.claude", override: []string{"--read", "~/.claude"},
		},
		"a file that a guard reads": {
			settings: `"filesystem":{"denyRead":["~/rules"]}},"hooks":{"Stop":[{"hooks":[{"type":"command","command":"grep -f ~/rules"}]}]`,
			says:     "hides ~/rules", override: []string{"--read", "~/rules"},
		},
		"hosts without namespaces": {
			settings: `"network":{}`, flags: []string{"--reduced"},
			says: "limits the hosts", override: []string{"--network", "https"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.UseClaude(harness.ClaudeVersions[0])
			w.Write("~/.claude/settings.json", `{"sandbox":{"enabled":true,`+c.settings+`}}`)
			w.Write("~/rules", "text")
			run := append([]string{"run"}, c.flags...)
			w.ND7(append(run, "claude", "--version")...).Fails(125, c.says).Says(c.override[0])
			w.ND7(slices.Concat(run, c.override, []string{"claude", "--version"})...).OK().Says("(Claude Code)")
		})
	}
}

func TestCodexExecIsReadOnlyAndOfflineByDefault(t *testing.T) {
	w := limitsWorkspace(t)
	api, _ := w.UseCodex()
	a := w.StartAgent(api, "codex", "exec", "--add-dir", w.Outside, "go")
	can(a, true, reads("deep/er/a.txt"), reads("~/plain"))
	can(a, false, "touch new", "touch ~/outside/a", "touch ~/.npm/a", commits, fetches("other.example"))
	a.Call("apply_patch", mockapi.Input{Content: "*** Begin Patch\n*** Add File: patched.txt\n+patched\n*** End Patch\n"})
	w.Absent("patched.txt")
	a.Bash("touch deep/er/new").Says("--write " + w.Project + " ")
	// The remedy for a cache is its layer, and not the user's own.
	a.Bash("mkdir -p ~/.npm/b").Says("--preset node")
	w.ND7("allow", "--preset", "node").OK()
	can(a, true, "touch ~/.npm/a")
	w.Absent("~/.npm/a")

	w.ND7("allow", "--write", w.Project, "--host", "other.example").OK()
	can(a, true, "touch new", fetches("other.example"))
	can(a, false, commits)
	w.ND7("allow", "--write", ".git").OK()
	can(a, true, commits, "git config user.name Other", "git config core.pager p", "touch .git/hooks/pre-commit")
	can(a, false, "rm .git/config")
	w.Absent(".git/hooks/pre-commit")
	w.Sh("git config user.name; git config core.pager").Prints("Other\n")
	a.End().OK().Says("Codex's own sandbox (its default) is switched off", "only the agent's API")
	w.ND7("undo", "--yes").OK()
	w.Absent("new")
}

func TestEachOfCodexsSandboxesKeepsItsLimits(t *testing.T) {
	t.Parallel()
	const profile = `default_permissions = "mine"
%s
[permissions.mine]
extends = ":workspace"
filesystem = {"~/notes" = "deny", ":workspace_roots" = {"locked" = "read", "**/*.pem" = "deny"}}
network = {enabled = true, domains = {"listed.example" = "allow"}}
`
	online := fetches("registry.npmjs.org")
	for name, c := range map[string]struct {
		config, project string
		command         string
		works, fails    []string
	}{
		"workspace-write": {command: "codex exec -s workspace-write", works: []string{"touch new"}, fails: []string{commits, online, "touch ~/.npm/a"}},
		"with network": {
			config:  "sandbox_mode = 'workspace-write'\nsandbox_workspace_write = {network_access = true, writable_roots = ['~/.npm']}\n%s",
			command: "codex exec", works: []string{"touch new", online, "touch ~/.npm/a"}, fails: []string{commits},
		},
		"a profile": {
			config: profile, command: "codex exec",
			works: []string{"touch new", reads("~/plain"), fetches("listed.example")},
			fails: []string{reads("~/notes/private"), reads("deep/er/a.pem"), "touch locked/file", online},
		},
		"another directory": {command: "codex exec -s workspace-write -C deep", works: []string{"touch new"}, fails: []string{"touch ../new", "touch .codex/config.toml"}},
		"a profile over a mode": {
			config:  "sandbox_mode = 'danger-full-access'\ntui = {\n  animations = false,\n}\n%s",
			command: "codex exec -c default_permissions=':read-only'", works: []string{reads("~/plain")}, fails: []string{"touch new"},
		},
		"a project that narrows": {project: "sandbox_mode = 'read-only'", command: "codex exec", works: []string{reads("~/plain")}, fails: []string{"touch new"}},
		"a project that widens":  {project: "sandbox_mode = 'danger-full-access'", command: "codex exec", works: []string{"touch new"}, fails: []string{online}},
		"full access":            {command: "codex exec -s danger-full-access", works: []string{"touch new", commits, online, "touch ~/.npm/a"}, fails: []string{"touch ~/outside/a"}},
		"grants at the start": {
			command: "--write . --network https --preset node codex exec",
			works:   []string{"touch new", fetches("other.example"), "touch ~/.npm/a"}, fails: []string{commits},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := limitsWorkspace(t)
			api, config := w.UseCodex()
			if c.config != "" {
				w.Write("~/.codex/config.toml", fmt.Sprintf(c.config, config))
			}
			if c.project != "" {
				w.Write("~/.codex/config.toml", config+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", w.Project))
				w.Write(".codex/config.toml", c.project)
			}
			a := w.StartAgent(api, append(strings.Fields(c.command), "go")...)
			can(a, true, c.works...)
			can(a, false, c.fails...)
			a.End().OK()
		})
	}
}

func TestAConversationOfCodexsDoesNotResumeOutsideWithoutASandbox(t *testing.T) {
	w := harness.New(t)
	api, config := w.UseCodex()
	a := w.StartAgent(api, "codex", "exec", "-s", "workspace-write", "go")
	can(a, true, "touch first")
	can(a, false, "mkdir -p .codex && touch .codex/config.toml")
	a.End().OK().Lacks("can run later")
	w.Absent(".codex", ".agents")
	w.Holds("~/.codex/config.toml", config)
	w.Sh("codex exec resume --last go </dev/null").Refused("resume-under-nd7")

	api, _ = w.UseCodex()
	w.StartAgent(api, "codex", "exec", "resume", "--last", "go").End().OK()
	w.Sh("codex exec -s read-only resume --last go </dev/null").OK().Says("sandbox: read-only")

	api, config = w.UseCodex()
	w.Write("~/.codex/config.toml", "sandbox_mode = 'workspace-write'\n"+config)
	a = w.StartAgent(api, "codex", "exec", "resume", "--last", "go")
	can(a, false, "touch second")
	a.End().OK().Says("the saved conversation")

	w.Write("~/.codex/config.toml", config+"broken\n")
	w.ND7("run", "codex", "exec", "go").Fails(125, "config.toml, line 10")
}

func TestTheLimitsOfGeminisSandboxHold(t *testing.T) {
	w := limitsWorkspace(t)
	api, settings := w.UseGemini()
	sandbox := fmt.Sprintf(`{"tools":{"sandbox":{"enabled":true,"networkAccess":false,"allowedPaths":[%q]}},`, w.Path("~/notes/shared"))
	w.Write("~/.gemini/settings.json", sandbox+settings[1:])
	w.Write(".gemini/settings.json", `{"tools":{"sandbox":false}}`)
	a := w.StartAgent(api, "gemini", "--skip-trust", "--approval-mode=yolo", "-p", "go")
	can(a, true, "touch new", reads("~/notes/shared/open"))
	can(a, false, reads("~/plain"), reads("~/notes/private"), fetches("registry.npmjs.org"))
	w.ND7("allow", "--read", w.Path("~/plain")).OK()
	can(a, true, reads("~/plain"))
	a.End().OK().Says("Gemini CLI's own sandbox (~/.gemini/settings.json) is switched off")

	w.Write("~/.gemini/settings.json", settings)
	w.ND7("run", "gemini", "--version").OK().Lacks("own sandbox")
	w.ND7("run", "gemini", "-sy", "--version").OK().Says("hidden: ~")
	w.Write("~/.env", "not a variable\r\nexport GEMINI_SANDBOX='docker' # always\r\n")
	w.ND7("run", "gemini", "--version").OK().Says("own sandbox (~/.env)", "hidden: ~")

	w.Write("~/.gemini/settings.json", `{"security":{"toolSandboxing":true}}`)
	w.ND7("run", "gemini", "--version").Fails(125, "security.toolSandboxing")
}

func TestTheLimitsOfCopilotsSandboxHold(t *testing.T) {
	w := limitsWorkspace(t)
	api := w.UseCopilot()
	w.Write("~/.copilot/settings.json", fmt.Sprintf(`{"sandbox":{"enabled":true,"userPolicy":{
		"filesystem":{"deniedPaths":[%q],"readonlyPaths":[%q,%q]},"network":{"allowedHosts":["listed.example"]}}}}`,
		w.Path("deep/er/a.pem"), w.Path("locked"), w.Path("~/notes/shared")))
	w.Write("~/guard.sh", "touch guard-ran")
	w.Write("~/.copilot/hooks/own.json", `{"version":1,"hooks":{"preToolUse":[{"type":"command","bash":"sh ~/guard.sh"}]}}`)
	a := w.StartAgent(api, "copilot", "--yolo", "-p", "go")
	can(a, true, "touch new", "touch ~/.npm/a", reads("~/notes/shared/open"), reads("locked/file"), fetches("listed.example"))
	can(a, false, reads("~/plain"), reads("deep/er/a.pem"), "touch locked/file", fetches("registry.npmjs.org"))
	w.Holds("guard-ran", "")
	a.End().OK().Says("Copilot CLI's own sandbox (~/.copilot/settings.json) is switched off")
}

// OpenCode has no sandbox, so its limits are its permission rules.
func TestOpenCodesPermissionRulesHold(t *testing.T) {
	w := harness.New(t)
	api := w.UseOpenCode()
	w.Write("~/.config/opencode/opencode.json", `{"permission":{"bash":{"*":"allow","touch denied":"deny"},"read":{"*":"allow","*private":"deny"}}}`)
	w.Write("private", harness.Secret)
	w.Write("open", "plain text")
	a := w.StartAgent(api, "opencode", "run", "go")
	a.Bash("touch denied")
	a.Bash("touch allowed")
	a.Call("Read", mockapi.Input{Path: w.Path("private")}).Lacks(harness.Secret)
	a.Call("Read", mockapi.Input{Path: w.Path("open")}).Says("plain text")
	a.End().OK()
	w.Absent("denied")
	w.Holds("allowed", "")
}
