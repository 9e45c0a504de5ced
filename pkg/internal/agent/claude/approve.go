package claude

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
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
	if i.prompts || !s.OnTerminal || hasFlag(i.args.Rest, "-p", "--print", "--sdk-url", "--permission-prompt-tool") {
		return
	}
	l.Approves = func() bool { return i.whoAnswers() == "" }
	if from := i.whoAnswers(); from != "" {
		l.Notes = append(l.Notes, ui.Notef("%s has a say in permission requests, so nd7 approves no command", ui.Tilde(from, i.host.Home)))
	}
}

// permissionHook matches that event as a key in JSON or YAML.
var permissionHook = lazy.Regexp(`PermissionRequest["']?\s*:`)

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
	if slices.ContainsFunc(flagValues(i.args.Rest, "--agents"), permissionHook().MatchString) {
		return "--agents"
	}
	for _, file := range i.hookFiles(settings) {
		if text, _ := readSettings(file); permissionHook().Match(text) {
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

// hookFiles returns the files other than settings that can define a hook: those of plugins, skills, commands and subagents.
func (i *invocation) hookFiles(settings sources) (files []string) {
	roots := slices.Concat([]string{i.paths.dir}, i.paths.enabledPlugins(settings), flagValues(i.args.Rest, "--plugin-dir"))
	for _, dir := range append(flagValues(i.args.Rest, "--add-dir"), i.host.Dir) {
		for dir = i.host.Abs(dir); dir != filepath.Dir(dir) && dir != i.host.Home; dir = filepath.Dir(dir) {
			roots = append(roots, filepath.Join(dir, ".claude"))
		}
	}
	for _, root := range roots {
		root = i.host.Abs(root)
		for pattern := range strings.FieldsSeq("hooks*.json hooks/*.json .claude-plugin/*.json skills/*/SKILL.md agents/*.md agents/*/*.md commands/*.md commands/*/*.md") {
			names, _ := fs.Glob(os.DirFS(root), pattern) // The patterns are valid.
			for _, name := range names {
				files = append(files, filepath.Join(root, name))
			}
		}
	}
	return files
}

// enabledPlugins returns the directories of the installed plugins that no setting has switched off.
func (p paths) enabledPlugins(settings sources) (dirs []string) {
	var installed struct {
		Plugins map[string][]struct{ InstallPath string }
	}
	decodeFile(filepath.Join(p.dir, "plugins", "installed_plugins.json"), &installed)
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
