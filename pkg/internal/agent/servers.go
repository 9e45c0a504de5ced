package agent

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Server is a host or an MCP server that an agent's settings name.
type Server struct {
	// Address is a URL, a host's name or *.suffix. It may refer to a variable as ${NAME}.
	Address string
	// From is the absolute path of the file that names it, or else the flag or the variable.
	From string
	// Project is the directory for which it is set up, or "" if it is for all.
	Project string
	// Definition is set in place of Address for an MCP server as a whole. It is JSON.
	Definition string
}

// ServersAt returns a Server for each address.
func ServersAt(from string, addresses ...string) (servers []Server) {
	for _, address := range addresses {
		if address != "" {
			servers = append(servers, Server{Address: address, From: from})
		}
	}
	return servers
}

// MCPServers returns the hosts in a table of MCP servers, in the form that all the agents share.
// A local program that is a bridge to a remote server has the URL among its arguments.
func MCPServers[T any](from string, table map[string]T) (servers []Server) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		var s struct {
			URL, HTTPURL  string
			Command, Args []string
		}
		_ = json.Unmarshal(EncodeJSON(table[name]), &s) // A member of another type spoils only itself.
		remote := slices.DeleteFunc(append(s.Command, s.Args...), func(word string) bool { return !strings.HasPrefix(word, "https://") })
		servers = append(servers, ServersAt(from, append(remote, s.URL, s.HTTPURL)...)...)
	}
	return servers
}

// MCPServersIn returns the hosts under mcpServers in a file. A value that begins with a brace stands for itself, and is the flag's.
func (h Host) MCPServersIn(flag, value string) []Server {
	from, text := flag, value
	if !strings.HasPrefix(strings.TrimSpace(value), "{") {
		from = h.Abs(value)
		text = SettingsText(from)
	}
	var file struct{ MCPServers map[string]json.RawMessage }
	_ = DecodeJSON([]byte(text), &file) // The agent reports what it cannot read.
	return MCPServers(from, file.MCPServers)
}
