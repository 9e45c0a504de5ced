package claude

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
)

// sandbox is the settings of Claude Code's own sandbox.
type sandbox struct {
	Enabled    *bool `json:"enabled"`
	AutoAllow  *bool `json:"autoAllowBashIfSandboxed"`
	Filesystem struct {
		Disabled                                   *bool
		DenyRead, AllowRead, DenyWrite, AllowWrite []string
		ManagedReadsOnly                           bool `json:"allowManagedReadPathsOnly"`
	} `json:"filesystem"`
	Network struct {
		AllowedDomains, DeniedDomains []string
		ManagedOnly                   bool `json:"allowManagedDomainsOnly"`
	} `json:"network"`
	// Credentials are denied or masked. nd7 takes both to mean hidden.
	Credentials struct {
		Files   []struct{ Path string }
		EnvVars []struct{ Name string }
	} `json:"credentials"`
}

// limits lets the project's settings narrow the user's, and not widen them.
func (i *invocation) limits() *agent.Limits {
	return i.sources.trusted().limits(i.Host).And(i.sources.limits(i.Host))
}

// protectedByDefault matches what its sandbox keeps read-only in a project, because it runs later.
const protectedByDefault = "{.mcp.json,.vscode,.idea,.claude/{settings.json,settings.local.json,commands,agents,skills,hooks}}"

// limits merges the lists of all sources, as Claude Code does. Its sandbox takes in the permission rules too.
func (ss sources) limits(h agent.Host) *agent.Limits {
	from, on := ss.last(func(s source) *bool { return s.Sandbox.Enabled })
	if !on {
		return nil
	}
	l := &agent.Limits{Origin: from, Off: `add --settings '{"sandbox":{"enabled":false}}' after claude`, Filtered: true}
	l.ReadOnly = []string{glob.Join(h.Dir, protectedByDefault)}
	managedHosts := slices.ContainsFunc(ss, func(s source) bool { return s.Managed && s.Sandbox.Network.ManagedOnly })
	managedReads := slices.ContainsFunc(ss, func(s source) bool { return s.Managed && s.Sandbox.Filesystem.ManagedReadsOnly })
	for _, s := range ss {
		files := s.Sandbox.Filesystem
		l.Hidden = slices.Concat(l.Hidden, s.sandboxPaths(h, files.DenyRead...), s.rulePaths(h, s.Permissions.Deny, "Read"))
		l.ReadOnly = slices.Concat(l.ReadOnly, s.sandboxPaths(h, files.DenyWrite...), s.rulePaths(h, s.Permissions.Deny, "Edit"))
		l.Writable = slices.Concat(l.Writable, s.sandboxPaths(h, files.AllowWrite...), s.rulePaths(h, s.Permissions.Allow, "Edit"))
		l.DeniedHosts = slices.Concat(l.DeniedHosts, s.Sandbox.Network.DeniedDomains, ruleHosts(s.Permissions.Deny))
		if s.Managed || !managedReads {
			l.Readable = append(l.Readable, s.sandboxPaths(h, files.AllowRead...)...)
		}
		if s.Managed || !managedHosts {
			l.AllowedHosts = slices.Concat(l.AllowedHosts, s.Sandbox.Network.AllowedDomains, ruleHosts(s.Permissions.Allow))
		}
		for _, file := range s.Sandbox.Credentials.Files {
			l.Hidden = append(l.Hidden, s.sandboxPaths(h, file.Path)...)
		}
		for _, variable := range s.Sandbox.Credentials.EnvVars {
			l.Variables = append(l.Variables, variable.Name)
		}
	}
	if _, off := ss.trusted().last(func(s source) *bool { return s.Sandbox.Filesystem.Disabled }); off {
		l.Hidden, l.ReadOnly, l.Writable = nil, nil, []string{agent.Everywhere}
	}
	return l
}

// sandboxPaths returns the patterns for the entries of a list in the sandbox's settings.
func (s source) sandboxPaths(h agent.Host, entries ...string) (patterns []string) {
	for _, entry := range entries {
		if entry != "" {
			patterns = append(patterns, h.Pattern(s.Root, entry))
		}
	}
	return patterns
}

// rulePaths returns the patterns in the permission rules for a tool.
// There, a path with one slash before it starts at the source's root, and a relative one at the working directory.
func (s source) rulePaths(h agent.Host, rules []string, tool string) (patterns []string) {
	for _, path := range ruleArguments(rules, tool+"(") {
		if filepath.IsAbs(path) && !strings.HasPrefix(path, "//") {
			patterns = append(patterns, glob.Join(s.Root, path))
		} else {
			patterns = append(patterns, h.Pattern(h.Dir, path))
		}
	}
	return patterns
}

func ruleHosts(rules []string) []string { return ruleArguments(rules, "WebFetch(domain:") }

// ruleArguments returns what stands between a prefix and the closing bracket, in the rules that have it.
func ruleArguments(rules []string, prefix string) (arguments []string) {
	for _, rule := range rules {
		rest, found := strings.CutPrefix(strings.TrimSpace(rule), prefix)
		if argument, closed := strings.CutSuffix(rest, ")"); found && closed && argument != "" {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}
