package opencode

import (
	_ "embed" // The plugin is a file of its own.
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// contentVar holds config that overrides the user's and the project's files.
const contentVar = "OPENCODE_CONFIG_CONTENT"

//go:embed plugin.js
var plugin string

func (i invocation) route(s agent.Session, l *agent.Launch) error {
	own, err := i.fillStore(s)
	if err != nil {
		return fmt.Errorf("cannot make the project's own directories for OpenCode: %w", err)
	}
	pluginPath := l.AddFile("nd7-opencode.js", fmt.Sprintf("const hook = %s, own = %s\n%s", agent.EncodeJSON(i.HookCommand(s)), agent.EncodeJSON(own), plugin))
	prelude := []string{agent.Restore(contentVar, s.Env.Get(contentVar))}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		prelude = append(prelude, agent.Restore(name, own[name]))
	}
	shell := l.AddFrontEnd(agent.FrontEnd{Prelude: prelude})
	content, err := mergeContent(s.Env.Get(contentVar), shell, pluginPath)
	if err != nil {
		return fmt.Errorf("cannot add nd7's shell and plugin to %s: %w", contentVar, err)
	}
	l.Env = l.Env.With(contentVar, content)
	if i.Args.Has("--pure") || slices.Contains([]string{"true", "1"}, strings.ToLower(s.Env.Get("OPENCODE_PURE"))) {
		l.Hooked = false
		l.Warn("OpenCode's plugins are switched off, nd7's among them: the session is still confined, and live grants reach its commands")
	}
	// It ends at its start if it cannot make these, and the session cannot write there.
	for _, dir := range []string{i.configDirs()[0], filepath.Join(xdgDir(i.Host, "XDG_CACHE_HOME", ".cache"), "bin")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("cannot make a directory that OpenCode needs: %w", err)
		}
	}
	for _, dir := range i.configDirs() {
		if err := createIgnoreFile(dir); err != nil {
			l.Warn("OpenCode may not start without a .gitignore in %s: %v", ui.Tilde(dir, i.Home), err)
		}
	}
	return nil
}

// createIgnoreFile makes the .gitignore that OpenCode puts in each config
// directory at its first start. It ends if it finds the file system read-only.
func createIgnoreFile(dir string) error {
	err := safefile.Create(filepath.Join(dir, ".gitignore"), "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n")
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// mergeContent returns the user's inline config with a shell set and a plugin added.
// Every other value keeps its text, since the order of permission rules decides which one wins.
func mergeContent(own, shell, pluginPath string) (string, error) {
	var all map[string]json.RawMessage
	if strings.TrimSpace(own) != "" {
		if err := agent.DecodeJSON([]byte(own), &all); err != nil {
			return "", fmt.Errorf("it is not a JSON object: %w", err)
		}
	}
	if all == nil {
		all = map[string]json.RawMessage{}
	}
	var plugins []json.RawMessage
	if raw, ok := all["plugin"]; ok && json.Unmarshal(raw, &plugins) != nil {
		return "", errors.New(`"plugin" is not a list`)
	}
	all["plugin"] = agent.EncodeJSON(append(plugins, agent.EncodeJSON((&url.URL{Scheme: "file", Path: pluginPath}).String())))
	all["shell"] = agent.EncodeJSON(shell)
	return string(agent.EncodeJSON(all)), nil
}
