package opencode

import (
	"bytes"
	_ "embed" // The plugin is a file of its own.
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/agent/jsonc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

const (
	// contentVar holds config that overrides the user's and the project's files.
	contentVar = "OPENCODE_CONFIG_CONTENT"
	pluginName = "nd7-opencode.js"
)

//go:embed plugin.js
var plugin string

// invocation is one start of OpenCode.
type invocation struct {
	host    agent.Host
	paths   paths
	program string
	args    cmdline.Args
	sources []source
}

// Prepare implements [agent.Agent].
func (Agent) Prepare(h agent.Host, command []string, _ agent.Settings) (agent.Invocation, error) {
	p := locate(h)
	i := &invocation{host: h, paths: p, program: command[0], args: syntax.Split(command[1:]), sources: p.sources(h)}
	if i.command() == "upgrade" && !i.args.Has("-h", "--help") {
		return nil, info.UpdateError(command[1:])
	}
	if i.attaches() {
		return nil, errors.New("an attached OpenCode runs its tools in the server, which this session would not confine: start the server with `nd7 run opencode serve`, and attach outside nd7")
	}
	return i, nil
}

func (*invocation) Agent() agent.Agent { return Agent{} }

func (i *invocation) Launch(s agent.Session) (agent.Launch, error) {
	l := agent.Launch{Args: append([]string{i.program}, i.args.Words()...), Routed: true, Hooked: true, Restart: i.restarter()}
	hook, _ := json.Marshal([]string{s.Self, "hook", "--agent", info.Name, "--exit", s.Exit, "--desk", filepath.Join(s.Shared.Inside, agent.HookSocket)}) // Strings always encode.
	pluginPath, err := s.AddFile(&l, pluginName, fmt.Sprintf("const hook = %s\n%s", hook, plugin))
	if err != nil {
		return agent.Launch{}, err
	}
	shell, err := agent.FrontEnd{Prelude: []string{agent.Restore(contentVar, s.Env.Get(contentVar))}}.Install(s, &l)
	if err != nil {
		return agent.Launch{}, err
	}
	content, err := mergeContent(s.Env.Get(contentVar), shell, pluginPath)
	if err != nil {
		return agent.Launch{}, fmt.Errorf("cannot add nd7's shell and plugin to %s: %w", contentVar, err)
	}
	l.Env = s.Env.With(contentVar, content)
	if i.args.Has("--pure") || slices.Contains([]string{"true", "1"}, strings.ToLower(s.Env.Get("OPENCODE_PURE"))) {
		l.Hooked = false
		l.Warnings = append(l.Warnings, ui.Notef("OpenCode's plugins are switched off, nd7's among them: the session is still confined, and live grants reach its commands"))
	}
	// It ends at its start if it cannot make these, and the session cannot write there.
	for _, dir := range []string{i.paths.config, filepath.Join(i.paths.cache, "bin")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return agent.Launch{}, fmt.Errorf("cannot make a directory that OpenCode needs: %w", err)
		}
	}
	for _, dir := range append(extraConfigDirs(i.host), i.paths.config) {
		if err := createIgnoreFile(dir); err != nil {
			l.Warnings = append(l.Warnings, ui.Notef("OpenCode may not start without a .gitignore in %s: %v", ui.Tilde(dir, i.host.Home), err))
		}
	}
	return l, nil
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
		if err := jsonc.Unmarshal([]byte(own), &all); err != nil {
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
	all["plugin"] = encode(append(plugins, encode((&url.URL{Scheme: "file", Path: pluginPath}).String())))
	all["shell"] = encode(shell)
	return string(encode(all)), nil
}

// encode leaves <, > and & as they are, because OpenCode expands {file:NAME} before it decodes.
func encode[T string | []json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Strings and decoded JSON always encode.
	return bytes.TrimSpace(out.Bytes())
}
