// Package codex is nd7's knowledge of OpenAI's Codex CLI.
package codex

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
)

// Spec is Codex.
var Spec = &agent.Spec{
	Name: "codex", Title: "Codex",
	Installed: []string{"/@openai/codex/bin/codex.js"},
	Package:   "@openai/codex", Tested: "0.177.3",
	Programs:        []string{"/bin/sh", "bash"},
	Variables:       []string{"OPENAI_API_KEY", "CODEX_"},
	APIHosts:        []string{"api.openai.com", "chatgpt.com", "auth.openai.com"},
	BaseURLVariable: "OPENAI_BASE_URL",
	// These serve its telemetry, its announcements and its list of plugins.
	OptionalHosts: []string{"ab.chatgpt.com"},
	SharedHosts:   []string{"raw.githubusercontent.com", "github.com", "api.github.com"},
	TempPrefix:    "codex-",
	Dir:           ".codex", DirVariable: "CODEX_HOME",
	Syntax: cmdline.Syntax{
		Switches: strings.Fields(`--oss --search --no-alt-screen --no-daemon --strict-config --worktree --last --all --json --ephemeral
			--skip-git-repo-check --ignore-user-config --ignore-rules --trust --approve-for-me --yolo --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust`),
		Single: strings.Fields(`-c --config --enable --disable -m --model --local-provider -p --profile -s --sandbox -C --cd --add-dir
			-a --ask-for-approval --color --output-schema -o --output-last-message --thread-source`),
		Lists: []string{"-i", "--image"},
	},
	Updates: []string{"update"},
	State:   state, Configure: configure, Mentions: mentions, Hook: agent.JSONHook(answerEvent),
	Resuming: agent.Resuming{Saved: saved, Resume: resume, Continue: goOn, Restartable: resumable, Restart: restart},
}

// invocation is one start of Codex.
type invocation struct {
	*agent.Invocation
	config config
}

func configure(base *agent.Invocation) (_ agent.Route, err error) {
	i := invocation{Invocation: base}
	i.config, err = loadConfig(i.Files.Dir, i.Args)
	if err != nil {
		return nil, err
	}
	provider := i.config.Providers[i.config.Provider]
	i.Needs.BaseURL = cmp.Or(provider.BaseURL, i.config.BaseURL, i.Needs.BaseURL)
	if provider.KeyVariable != "" {
		i.Needs.Variables = append(i.Needs.Variables, provider.KeyVariable)
	}
	// A flag may have named some of these, and the user's file stands for all of the sources.
	file := i.Files.In(configName)
	i.Needs.Servers = append(agent.MCPServers(file, i.config.Servers), agent.ServersAt(file, i.config.ChatURL)...)
	i.Needs.Keychain = i.config.inKeychain()
	i.Needs.Limits, err = i.limits()
	i.Needs.Dirs = i.writableDirs()
	return i.route, err
}

func mentions(i *agent.Invocation) []agent.Mention {
	c, _ := loadConfig(i.Files.Dir, i.Args) // The start has reported a config that cannot be read.
	return []agent.Mention{{By: "an MCP server of Codex's", Text: fmt.Sprint(c.Servers)}}
}

// state leaves the databases out. They are indexes of the transcripts, so Codex makes its own.
func state(h agent.Host, f *agent.Files) {
	f.Contents = agent.Contents{
		DataDirs:  []string{"sessions", "archived_sessions", "log", "secrets"},
		Transient: []string{"shell_snapshots", "tmp", ".tmp", "app-server-control", "app-server-daemon", "thread-writer-locks", "history.jsonl", "session_index.jsonl"},
		Remade:    []string{"*.sqlite*", "*_migration", "cache", "memories*", "generated_images", "slash_command_usage.json", "tui-*", worktreesName},
		Copies:    append(f.Copies(configName), f.Data("auth.json", ".credentials.json", "installation_id", "version.json", "models_cache.json")...),
	}
	for _, name := range histories {
		f.Contents.Copies = append(f.Contents.Copies, agent.Copy{Name: name, Real: f.In(name), Merge: filesync.Lines})
	}
	f.ForLinks = func(f *agent.Files) { forLinks(h, f) }
	f.Divide = func(p agent.Project, f *agent.Files) { divide(h, p, f) }
	f.Keep = func(store string, f *agent.Files) {
		f.Contents.InStore = map[string]string{worktreesName: filepath.Join(store, worktreesName) + "/"}
	}
	f.Scripts = func() []string { return profiles(f.Dir) }
}

const (
	configName    = "config.toml"
	worktreesName = "worktrees"
)

// histories have the prompts and the names of conversations.
var histories = []string{"history.jsonl", "session_index.jsonl"}

// profiles returns the config files that --profile chooses from.
func profiles(dir string) (files []string) {
	entries, _ := os.ReadDir(dir) // It may not exist yet.
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".config.toml") {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return files
}
