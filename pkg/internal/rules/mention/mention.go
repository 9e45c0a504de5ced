// Package mention finds the files and programs that settings name. It opens no file.
package mention

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// Kind says what settings do with the words of a Mention.
type Kind int

// The kinds.
const (
	// Include is a file or a directory that is read.
	Include Kind = iota + 1
	// Import is a file that instructions take in.
	Import
	// Hook is a command that guards or assists the agent, with the files that it reads.
	Hook
	// SignIn is a command that prints the agent's own login.
	SignIn
	// Server is the command of an MCP server, whose other arguments are data and may be keys.
	Server
)

// Mention is one value of a file of settings.
type Mention struct {
	Kind Kind
	Text string
}

// kinds holds the keys under which the five agents name files. No other value counts: a deny rule names what must stay unseen.
var kinds = map[string]Kind{
	"command": Hook, "args": Hook, "bash": Hook, "notify": Hook, "cwd": Hook,
	"apiKeyHelper": SignIn, "awsAuthRefresh": SignIn, "awsCredentialExport": SignIn, "gcpAuthRefresh": SignIn,
	"otelHeadersHelper": SignIn, "proxyAuthHelper": SignIn, "headersHelper": SignIn,
	"installLocation": Include, "installPath": Include,
	"CLAUDE_CODE_PLUGIN_DIRS": Include, "CLAUDE_ENV_FILE": Include, "CLAUDE_CODE_SHELL_PREFIX": Hook, "NODE_EXTRA_CA_CERTS": Include,
	"autoMemoryDirectory": Include, "instructions": Include, "plugin": Include, "model_instructions_file": Include, "config_file": Include,
}

// serverLists are the keys that hold MCP servers.
var serverLists = []string{"mcpServers", "mcp_servers", "mcp"}

// Markdown is the extension of a file of instructions.
const Markdown = ".md"

// Reads reports whether [In] knows the format with an extension.
func Reads(format string) bool {
	return slices.Contains([]string{Markdown, ".json", ".jsonc", ".toml"}, format)
}

// In returns what a file of settings or of instructions mentions.
// The format is its extension. The agent itself reports a file that cannot be parsed.
func In(format string, text []byte) []Mention {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var w walker
	switch format {
	case Markdown:
		return append(frontMatter(string(text)), imports(string(text))...)
	case ".json", ".jsonc":
		text, _ = agent.StandardJSON(text)
		w.walk(text, 0, 0)
	case ".toml":
		var table map[string]any
		_ = toml.Unmarshal(text, &table)
		w.walk(agent.EncodeJSON(table), 0, 0)
	}
	return w.found
}

// InServer returns what the JSON of one MCP server mentions.
func InServer(definition string) []Mention {
	w := walker{inServer: true}
	w.walk([]byte(definition), 0, 0)
	return w.found
}

type walker struct {
	found []Mention
	// inServer is true below one of serverLists.
	inServer bool
}

// walk takes the kind of the key that has the value, or 0.
func (w *walker) walk(value json.RawMessage, kind Kind, depth int) {
	const maxDepth = 10
	var text string
	var list []json.RawMessage
	var object map[string]json.RawMessage
	switch value = bytes.TrimSpace(value); {
	case len(value) == 0 || depth > maxDepth:
	case value[0] == '"' && kind != 0 && json.Unmarshal(value, &text) == nil:
		w.found = append(w.found, Mention{kind, text})
	case value[0] == '[' && json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			w.walk(item, kind, depth+1)
		}
	case value[0] == '{' && json.Unmarshal(value, &object) == nil:
		w.walkObject(object, depth+1)
	}
}

func (w *walker) walkObject(object map[string]json.RawMessage, depth int) {
	outer := w.inServer
	for _, key := range slices.Sorted(maps.Keys(object)) {
		w.inServer = outer || slices.Contains(serverLists, key)
		kind := kinds[key]
		if kind == Hook && w.inServer {
			kind = Server
		}
		w.walk(object[key], kind, depth)
	}
	w.inServer = outer
}
