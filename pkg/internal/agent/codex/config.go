package codex

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const maxConfigSize = 16 << 20

// config is the part of Codex's settings that matters to nd7.
type config struct {
	SandboxMode string `toml:"sandbox_mode"`
	Workspace   struct {
		Network bool     `toml:"network_access"`
		Roots   []string `toml:"writable_roots"`
	} `toml:"sandbox_workspace_write"`
	Permissions string              `toml:"default_permissions"`
	Profiles    map[string]profile  `toml:"permissions"`
	BaseURL     string              `toml:"openai_base_url"`
	Provider    string              `toml:"model_provider"`
	Providers   map[string]provider `toml:"model_providers"`
	Servers     map[string]any      `toml:"mcp_servers"`
	Projects    map[string]struct {
		Trust string `toml:"trust_level"`
	} `toml:"projects"`
	Features struct {
		Hooks *bool `toml:"hooks"`
	} `toml:"features"`
	Environment struct {
		IncludeOnly []string `toml:"include_only"`
	} `toml:"shell_environment_policy"`
}

type provider struct {
	BaseURL     string `toml:"base_url"`
	KeyVariable string `toml:"env_key"`
}

// systemDir holds the machine's configs: one that the user's overrides, and one that overrides all.
const systemDir = "/etc/codex"

// loadConfig reads the machine's configs, the user's, the chosen profile, some of the project's and the -c options.
// Codex itself reports what cannot be read.
func loadConfig(dir string, args cmdline.Args, project ...string) (c config) {
	files := []string{filepath.Join(systemDir, "config.toml")}
	if !args.Has("--ignore-user-config") {
		files = append(files, filepath.Join(dir, "config.toml"))
	}
	for _, profile := range args.Values("-p", "--profile") {
		files = append(files, filepath.Join(dir, profile+".config.toml"))
	}
	for _, file := range append(files, project...) {
		c.read(file)
	}
	for _, setting := range args.Values("-c", "--config") {
		// Codex takes a value that is not TOML as a string.
		if key, value, _ := strings.Cut(setting, "="); toml.Unmarshal([]byte(setting), &c) != nil {
			_ = toml.Unmarshal([]byte(key+"="+tomlString(value)), &c)
		}
	}
	c.read(filepath.Join(systemDir, "managed_config.toml"))
	return c
}

func (c *config) read(file string) {
	if actual, err := filepath.EvalSymlinks(file); err == nil {
		data, _ := safefile.Read(actual, maxConfigSize)
		_ = toml.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), c)
	}
}

func (c config) provider() provider { return c.Providers[c.Provider] }

func (c config) baseURL(fromEnv string) string {
	return cmp.Or(c.provider().BaseURL, c.BaseURL, fromEnv)
}

// tomlString quotes a text for TOML.
func tomlString(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		if r < ' ' || r == '"' || r == '\\' || r == 0x7f {
			fmt.Fprintf(&quoted, `\u%04x`, r)
		} else {
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}
