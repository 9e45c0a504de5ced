package claude

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// source is the part of one source of settings that matters to nd7.
type source struct {
	// From is the file, or the flag.
	From string `json:"-"`
	// Scope is the source's name for --setting-sources, or "" if it is always read.
	Scope string `json:"-"`
	// Root is the directory from which its relative paths start.
	Root    string `json:"-"`
	Managed bool   `json:"-"`
	// Cached is true for Claude Code's copy of an organisation's settings, which a session may have written.
	Cached bool   `json:"-"`
	Text   []byte `json:"-"`

	DisableAllHooks *bool            `json:"disableAllHooks"`
	ManagedHooks    bool             `json:"allowManagedHooksOnly"`
	ManagedRules    bool             `json:"allowManagedPermissionRulesOnly"`
	EnabledPlugins  map[string]*bool `json:"enabledPlugins"`
	Sandbox         sandbox          `json:"sandbox"`
	Permissions     struct {
		Allow []string `json:"allow"`
		Deny  []string `json:"deny"`
		Ask   []string `json:"ask"`
	} `json:"permissions"`
	Env   map[string]json.RawMessage `json:"env"`
	Hooks json.RawMessage            `json:"hooks"`
	// APIKeyHelper is a command that Claude Code runs to sign in.
	APIKeyHelper string
}

// writable reports whether a session may have written the source.
func (s source) writable() bool { return s.Scope == "project" || s.Scope == "local" || s.Cached }

// sources is the settings in force, the weakest first.
type sources []source

var managedDirs = []string{"/Library/Application Support/ClaudeCode", "/etc/claude-code"}

// load reads the settings that Claude Code would, started in dir with flag as
// its --settings. It skips what it cannot read, as Claude Code does.
func load(f agent.Files, dir string, flag []byte) sources {
	var found sources
	add := func(s source, data []byte) {
		s.Text = data
		_ = json.Unmarshal(s.Text, &s)
		if len(data) > 0 { // a member of the wrong type spoils only itself
			found = append(found, s)
		}
	}
	addFile := func(s source) {
		data, _ := agent.ReadSettings(s.From)
		add(s, data)
	}
	addFile(source{From: f.In("settings.json"), Scope: "user", Root: f.Dir})
	addFile(source{From: filepath.Join(dir, ".claude", "settings.json"), Scope: "project", Root: dir})
	for _, top := range slices.Compact(git.Tops(dir)) {
		addFile(source{From: filepath.Join(top, ".claude", "settings.local.json"), Scope: "local", Root: dir})
	}
	add(source{From: "--settings", Root: dir}, flag)
	addFile(source{From: f.In("remote-settings.json"), Root: dir, Managed: true, Cached: true})
	for _, managed := range managedDirs {
		dropIns, _ := filepath.Glob(managed + "/managed-settings.d/*.json") // The pattern is valid.
		for _, name := range append([]string{managed + "/managed-settings.json"}, dropIns...) {
			addFile(source{From: name, Root: dir, Managed: true})
		}
	}
	return found
}

// trusted leaves out the project's settings, which a session may have written and which must not widen one.
func (ss sources) trusted() sources {
	return slices.DeleteFunc(slices.Clone(ss), source.writable)
}

// last returns the strongest source that sets a switch, if it sets it on.
func (ss sources) last(value func(source) *bool) (from string, on bool) {
	for _, s := range ss {
		if v := value(s); v != nil {
			from, on = s.From, *v
		}
	}
	return from, on
}

// selected leaves out the files that --setting-sources does not name.
func (ss sources) selected(args cmdline.Args) sources {
	lists := args.Values("--setting-sources")
	if len(lists) == 0 {
		return ss
	}
	return slices.DeleteFunc(ss, func(s source) bool {
		return s.Scope != "" && !slices.ContainsFunc(lists, func(list string) bool { return strings.Contains(list, s.Scope) })
	})
}

// managedEnv returns the managed settings that set a variable, which nd7's cannot override, or "".
func (ss sources) managedEnv(name string) string {
	for _, s := range ss {
		if s.Env[name] != nil && s.Managed {
			return s.From
		}
	}
	return ""
}

// getenv returns a variable as Claude Code will see it: its settings beat the environment.
func (ss sources) getenv(name string, getenv func(string) string) string {
	value := getenv(name)
	for _, s := range ss {
		if raw, ok := s.Env[name]; ok && json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
	}
	return value
}

// isTrue reports whether Claude Code takes a variable's value as true.
func isTrue(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

// blocker is a flag, a variable or a setting that switches hooks off.
type blocker struct {
	name string
	// file is the settings file that holds it, or "".
	file string
}

type blockers []blocker

func (bs blockers) String() string {
	var names []string
	for _, b := range bs {
		name := b.name
		if b.file != "" {
			name += " in " + b.file
		}
		names = append(names, name)
	}
	return strings.Join(names, " and ")
}

// hookBlockers returns each thing that would switch nd7's hook off.
func (ss sources) hookBlockers(args cmdline.Args, getenv func(string) string) (found blockers) {
	for _, flag := range args.Only("--bare", "--safe-mode") {
		found = append(found, blocker{name: flag.Name})
	}
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		if !isTrue(ss.getenv(name, getenv)) {
			continue
		}
		b := blocker{name: name}
		if i := slices.IndexFunc(ss, func(s source) bool { return s.Env[name] != nil }); i >= 0 {
			b.file = ss[i].From
		}
		found = append(found, b)
	}
	if from, on := ss.last(func(s source) *bool { return s.DisableAllHooks }); on {
		found = append(found, blocker{"disableAllHooks", from})
	}
	for _, s := range ss {
		if s.ManagedHooks && s.Managed {
			found = append(found, blocker{"allowManagedHooksOnly", s.From})
		}
	}
	return found
}
