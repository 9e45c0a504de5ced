package claude

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// nd7 approves a command only where Claude Code would otherwise ask a person at
// nd7's own terminal. The hook checks what only it can see, and nd7 run the rest.

// asksAPerson reports whether the Claude Code that runs this hook shows its own prompts, in a mode that has them.
// A wrapper may have added flags that nd7 run has not seen.
func asksAPerson(e hook.Event) bool {
	return os.Getenv("CLAUDE_CODE_ENTRYPOINT") == "cli" && slices.Contains([]string{"default", "manual", "acceptEdits"}, e.PermissionMode)
}

// setApproval sets l.Approves. The settings are read again for each command, as Claude Code follows their changes.
func (i *invocation) setApproval(s agent.Session, l *agent.Launch) {
	if i.Settings["prompts"] == "true" || !s.OnTerminal || i.Args.Has("-p", "--print", "--sdk-url", "--permission-prompt-tool") {
		return
	}
	l.Approves = func() bool { return i.whoAnswers() == "" }
	if from := i.whoAnswers(); from != "" {
		l.Notes = append(l.Notes, ui.Notef("%s may have a say in permission requests, so nd7 approves no command", ui.Tilde(from, i.Home)))
	}
}

// permissionHook matches that event as a key in JSON or YAML.
var permissionHook = lazy.Regexp(`PermissionRequest["']?\s*:`)

// pluginsVar names further directories of plugins.
const pluginsVar = "CLAUDE_CODE_PLUGIN_DIRS"

// managedPreferences matches the settings that an organisation installs on a Mac. They are not JSON.
const managedPreferences = "/Library/Managed Preferences/{,*/}com.anthropic.claudecode.plist"

// whoAnswers returns a file or a flag that has a say in permission requests, or "". An approval would come before it.
func (i *invocation) whoAnswers() string {
	settings := i.loadSettings()
	for _, s := range settings {
		if permissionHook().Match(s.Text) || s.ManagedRules {
			return s.From
		}
	}
	if from, asks := settings.last(func(s source) *bool { return not(s.Sandbox.AutoAllow) }); asks {
		return from
	}
	if slices.ContainsFunc(i.Args.Values("--agents"), permissionHook().MatchString) {
		return "--agents"
	}
	if i.Args.Has("--plugin-url") {
		return "--plugin-url"
	}
	if profiles, _ := glob.Expand(managedPreferences); len(profiles) > 0 {
		return profiles[0]
	}
	variable := filepath.SplitList(settings.getenv(pluginsVar, i.Env.Get))
	for _, plugin := range slices.Concat(i.enabledPlugins(settings), i.Args.Values("--plugin-dir"), variable) {
		if found := i.plugins.answersIn(i.Resolve(plugin)); found != "" {
			return found
		}
	}
	for _, dir := range i.configDirs() {
		if found := answersIn(dir, "{skills/*/SKILL.md,skills/*/hooks/*.json,{agents,commands}/**/*.md}"); found != "" {
			return found
		}
	}
	return ""
}

// pluginSearch searches each plugin once, since one may be large. Its manifest can put hooks in any file.
type pluginSearch struct {
	mu    sync.Mutex
	found map[string]string
}

func (s *pluginSearch) answersIn(plugin string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, searched := s.found[plugin]; !searched {
		s.found[plugin] = answersIn(plugin, "**/*.{json,md}")
	}
	return s.found[plugin]
}

// answersIn returns a file below dir that has such a hook, or "". It returns dir itself if that cannot be searched, as an archive cannot.
func answersIn(dir, pattern string) string {
	files, err := glob.Expand(glob.Join(dir, pattern))
	if info, missing := os.Stat(dir); missing == nil && (err != nil || !info.IsDir()) {
		return dir
	}
	for _, file := range files {
		if permissionHook().MatchString(agent.SettingsText(file)) {
			return file
		}
	}
	return ""
}

func not(value *bool) *bool {
	if value == nil {
		return nil
	}
	return new(!*value)
}

// configDirs returns the directories whose skills, commands and subagents Claude Code loads. Each of those can define a hook.
func (i *invocation) configDirs() []string {
	dirs := []string{i.Files.Dir}
	for _, dir := range append(i.Args.Values("--add-dir"), i.Dir) {
		for dir = i.Inside(dir); dir != filepath.Dir(dir) && dir != i.Home; dir = filepath.Dir(dir) {
			dirs = append(dirs, filepath.Join(i.Resolve(dir), ".claude"))
		}
	}
	return dirs
}

// enabledPlugins returns the directories of the installed plugins that no setting has switched off.
func (i *invocation) enabledPlugins(settings sources) (dirs []string) {
	var installed struct {
		Plugins map[string][]struct{ InstallPath string }
	}
	agent.LoadJSON(i.Files.In("plugins/installed_plugins.json"), &installed)
	for name, copies := range installed.Plugins {
		if _, off := settings.last(func(s source) *bool { return not(s.EnabledPlugins[name]) }); off {
			continue
		}
		for _, c := range copies {
			dirs = append(dirs, c.InstallPath)
		}
	}
	slices.Sort(dirs)
	return dirs
}
