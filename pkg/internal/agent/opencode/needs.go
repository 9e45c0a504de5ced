package opencode

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// provider is a service that OpenCode can use as soon as it has a key for it.
type provider struct{ variables, hosts []string }

var providers = map[string]provider{
	"anthropic":      {[]string{"ANTHROPIC_API_KEY"}, []string{"api.anthropic.com"}},
	"cerebras":       {[]string{"CEREBRAS_API_KEY"}, []string{"api.cerebras.ai"}},
	"deepseek":       {[]string{"DEEPSEEK_API_KEY"}, []string{"api.deepseek.com"}},
	"github-copilot": {nil, []string{"*.githubcopilot.com"}},
	"google":         {[]string{"GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"}, []string{"generativelanguage.googleapis.com"}},
	"groq":           {[]string{"GROQ_API_KEY"}, []string{"api.groq.com"}},
	"mistral":        {[]string{"MISTRAL_API_KEY"}, []string{"api.mistral.ai"}},
	"openai":         {[]string{"OPENAI_API_KEY"}, []string{"api.openai.com", "auth.openai.com", "chatgpt.com"}},
	"openrouter":     {[]string{"OPENROUTER_API_KEY"}, []string{"openrouter.ai"}},
	"xai":            {[]string{"XAI_API_KEY"}, []string{"api.x.ai"}},
}

// config is the part of OpenCode's config that nd7 reads.
type config struct {
	Shell, Model string
	MCP          map[string]json.RawMessage
	Provider     map[string]struct {
		Options struct{ BaseURL, APIKey string }
	}
}

// source is the text of a config.
type source struct{ name, text string }

// configDirs returns the user's config directories, the usual one first.
func (i invocation) configDirs() []string {
	dirs := []string{xdgDir(i.Host, "XDG_CONFIG_HOME", ".config"), filepath.Join(i.Home, ".opencode")}
	if dir := i.Env.Get("OPENCODE_CONFIG_DIR"); dir != "" {
		dirs = append(dirs, i.Abs(dir))
	}
	return dirs
}

// sources returns the user's configs, the one that wins last. The project's are left out, since a session may have written them.
func (i invocation) sources() (sources []source) {
	dirs := i.configDirs()
	files := []string{filepath.Join(dirs[0], "config.json")}
	for n, dir := range dirs {
		files = append(files, filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc"))
		if file := i.Env.Get("OPENCODE_CONFIG"); file != "" && n == 0 {
			files = append(files, i.Abs(file))
		}
	}
	for _, file := range files {
		// The preset protects a file that an absolute path names, and cannot protect one that a relative path does.
		if i.System.Within(i.Home, i.Dir) || !i.System.Within(i.Resolve(file), i.Dir) {
			sources = append(sources, source{ui.Tilde(file, i.Home), agent.SettingsText(file)})
		}
	}
	return append(sources, source{contentVar, i.Env.Get(contentVar)})
}

// reference matches the form in which a config takes a variable's value.
var reference = lazy.Regexp(`\{env:([A-Za-z_][A-Za-z0-9_]*)\}`)

func (i invocation) expand(text string) string {
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		return i.Env.Get(reference().FindStringSubmatch(match)[1])
	})
}

// addProviders keeps the keys of the providers, and opens the hosts of those that the user has set up.
func (i invocation) addProviders(needs *agent.Needs) {
	var model string
	baseURLs := map[string]string{}
	for _, s := range i.sources() {
		var c config
		_ = agent.DecodeJSON([]byte(s.text), &c) // OpenCode reports a config that it cannot read.
		needs.Shell = cmp.Or(i.expand(c.Shell), needs.Shell)
		model = cmp.Or(i.expand(c.Model), model)
		for _, server := range agent.MCPServers(s.name, c.MCP) {
			server.Address = i.expand(server.Address)
			needs.Servers = append(needs.Servers, server)
		}
		for name, p := range c.Provider {
			baseURLs[name] = cmp.Or(i.expand(p.Options.BaseURL), baseURLs[name])
			for _, match := range reference().FindAllStringSubmatch(p.Options.APIKey, -1) {
				needs.Variables = append(needs.Variables, match[1])
			}
		}
	}
	logins := readLogins(i.Files.In(authName))
	for name, p := range providers {
		needs.Variables = append(needs.Variables, p.variables...)
		_, stored := logins[name]
		_, configured := baseURLs[name]
		keyed := slices.ContainsFunc(p.variables, func(v string) bool { return i.Env.Get(v) != "" })
		if baseURLs[name] == "" && (stored || configured || keyed) {
			needs.Hosts = append(needs.Hosts, p.hosts...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(baseURLs)) {
		needs.BaseURL = cmp.Or(needs.BaseURL, baseURLs[name])
		needs.Servers = append(needs.Servers, agent.ServersAt(i.Spec.BaseURLVariable, baseURLs[name])...)
	}
	// Without the preset filter only one address is opened, so that is the model's own.
	if name, _, ok := strings.Cut(cmp.Or(i.Args.Last("-m", "--model"), model), "/"); ok {
		needs.BaseURL = baseURLs[name]
	}
	slices.Sort(needs.Hosts)
}

func mentions(i *agent.Invocation) (found []agent.Mention) {
	sources := invocation{i}.sources()
	for _, name := range []string{"opencode.json", "opencode.jsonc"} {
		sources = append(sources, source{name, agent.SettingsText(filepath.Join(i.Dir, name))})
	}
	for _, s := range sources {
		found = append(found, agent.Mention{By: s.name, Text: strings.Join(reference().FindAllString(s.text, -1), " ")})
	}
	return found
}
