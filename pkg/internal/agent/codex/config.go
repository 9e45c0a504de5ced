package codex

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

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
	ChatURL     string              `toml:"chatgpt_base_url"`
	Provider    string              `toml:"model_provider"`
	Providers   map[string]provider `toml:"model_providers"`
	Servers     map[string]any      `toml:"mcp_servers"`
	// These choose between a file and the keychain.
	LoginStore       string `toml:"cli_auth_credentials_store"`
	ServerLoginStore string `toml:"mcp_oauth_credentials_store"`

	Projects map[string]struct {
		Trust string `toml:"trust_level"`
	} `toml:"projects"`
	Hooks struct {
		// State has the user's decision about each hook, by a key that begins with the path of its file.
		State map[string]struct {
			Hash    string `toml:"trusted_hash"`
			Enabled *bool  `toml:"enabled"`
		} `toml:"state"`
	} `toml:"hooks"`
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
func loadConfig(dir string, args cmdline.Args, project ...string) (c config, err error) {
	files := []string{filepath.Join(systemDir, "config.toml")}
	if !args.Has("--ignore-user-config") {
		files = append(files, filepath.Join(dir, "config.toml"))
	}
	for _, profile := range args.Values("-p", "--profile") {
		files = append(files, filepath.Join(dir, profile+".config.toml"))
	}
	for _, file := range append(files, project...) {
		err = cmp.Or(err, c.read(file))
	}
	c.layer(func() {
		for _, setting := range args.Values("-c", "--config") {
			// Codex takes a value that is not TOML as a string.
			if key, value, _ := strings.Cut(setting, "="); toml.Unmarshal([]byte(setting), &c) != nil {
				_ = toml.Unmarshal([]byte(key+"="+tomlString(value)), &c)
			}
		}
	})
	err = cmp.Or(err, c.read(filepath.Join(systemDir, "managed_config.toml")))
	return c, err
}

// read fails for a file that exists and cannot be decoded, since it may hold a limit.
func (c *config) read(file string) error {
	data, err := agent.ReadSettings(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err == nil {
		c.layer(func() { err = toml.Unmarshal(data, c) })
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return fmt.Errorf("cannot read Codex's config %s, line %d: %w", file, line, err)
	} else if err != nil {
		return fmt.Errorf("cannot read Codex's config %s: %w", file, err)
	}
	return nil
}

// layer decodes one more source of settings. If that chooses a sandbox in either way, it replaces the earlier choice.
func (c *config) layer(decode func()) {
	mode, permissions := c.SandboxMode, c.Permissions
	c.SandboxMode, c.Permissions = "", ""
	decode()
	if c.SandboxMode == "" && c.Permissions == "" {
		c.SandboxMode, c.Permissions = mode, permissions
	}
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
