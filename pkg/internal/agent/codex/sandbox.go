package codex

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// The permission profiles that Codex has built in. Each has a sandbox mode too.
const (
	readOnly   = ":read-only"
	workspace  = ":workspace"
	fullAccess = ":danger-full-access"
)

var modeProfiles = map[string]string{"read-only": readOnly, "workspace-write": workspace, "danger-full-access": fullAccess}

// sandboxOff are the settings that switch Codex's sandbox off. Codex saves a sandbox mode with each
// conversation, and resumes with it even outside nd7. Of a profile it saves the name, and then
// refuses to resume where no such profile is defined. So the name says what to do.
var sandboxOff = []string{
	"default_permissions=" + tomlString(offProfile),
	"permissions={" + offProfile + `={filesystem={":root"="write"},network={enabled=true}}}`,
}

const offProfile = "nd7-only--resume-under-nd7-or-add-a-sandbox-with--s"

// profile is a permission profile that the user has defined.
type profile struct {
	Extends string `toml:"extends"`
	// Filesystem has, for each path, either its access or the access of each path below it.
	Filesystem map[string]any `toml:"filesystem"`
	Network    struct {
		Enabled *bool             `toml:"enabled"`
		Domains map[string]string `toml:"domains"`
	} `toml:"network"`
}

// limits lets the project's config narrow the user's, and not widen it.
func (i invocation) limits() (*agent.Limits, error) {
	if isOtherCommand(i.Args) && !slices.Contains(i.Args.Values(""), "review") {
		return nil, nil
	}
	configs := []config{i.config}
	if files := i.projectConfigs(); len(files) > 0 {
		withProject, err := loadConfig(i.Files.Dir, i.Args, files...)
		if err != nil {
			return nil, err
		}
		configs = append(configs, withProject)
	}
	typed := i.typedChoice()
	var all *agent.Limits
	for _, c := range configs {
		l, err := i.limitsOf(c, cmp.Or(typed, c.choice(), i.defaultChoice()))
		if err != nil {
			return nil, err
		}
		all = all.And(l)
	}
	return all, nil
}

// choice is the name of a profile, with what asks for it. The zero value chooses none.
type choice struct{ profile, origin string }

// typedChoice returns the profile that the command line asks for, which beats any config's.
func (i invocation) typedChoice() choice {
	switch mode := i.Args.Last("-s", "--sandbox"); {
	case i.Args.Has("--yolo", "--dangerously-bypass-approvals-and-sandbox"):
		return choice{profile: fullAccess}
	case mode != "":
		return choice{cmp.Or(modeProfiles[mode], mode), "--sandbox " + mode}
	case i.Args.Has("--approve-for-me"):
		return choice{workspace, "--approve-for-me"}
	case i.resumesReadOnly():
		return choice{readOnly, "the saved conversation"}
	}
	return choice{}
}

func (c config) choice() choice {
	switch {
	case c.Permissions != "":
		return choice{c.Permissions, "default_permissions"}
	case c.SandboxMode != "":
		return choice{cmp.Or(modeProfiles[c.SandboxMode], c.SandboxMode), "sandbox_mode"}
	}
	return choice{}
}

func (i invocation) defaultChoice() choice {
	if i.interactive() || i.Args.Has("--trust") || i.trustLevel() != "" {
		return choice{profile: workspace}
	}
	return choice{profile: readOnly}
}

func (i invocation) limitsOf(c config, chosen choice) (*agent.Limits, error) {
	if chosen.profile == fullAccess {
		return nil, nil
	}
	l := &agent.Limits{Origin: chosen.origin, Off: "add -s danger-full-access after codex", Filtered: true}
	access := map[string]string{}
	if err := i.applyProfile(c, chosen.profile, access, l, 0); err != nil {
		return nil, fmt.Errorf("cannot keep the limits of Codex's sandbox: %w", err)
	}
	if chosen.profile == workspace && chosen.origin != "default_permissions" {
		l.Filtered = !c.Workspace.Network
		for _, root := range c.Workspace.Roots {
			access[glob.Quote(i.Abs(root))] = "write"
		}
	}
	i.addPaths(access, l)
	return l, nil
}

// applyProfile adds a profile's access by pattern, after that of the profile which it extends.
func (i invocation) applyProfile(c config, name string, access map[string]string, l *agent.Limits, depth int) error {
	p, defined := c.Profiles[name]
	switch {
	case name == readOnly:
		access[agent.Everywhere] = "read"
		return nil
	case name == workspace:
		access[agent.Everywhere] = "read"
		for _, root := range i.roots() {
			access[glob.Quote(root)] = "write"
		}
		return nil
	case !defined || depth > len(c.Profiles):
		return fmt.Errorf("%q is neither a sandbox mode nor a permission profile that nd7 can read", name)
	case p.Extends != "":
		if err := i.applyProfile(c, p.Extends, access, l, depth+1); err != nil {
			return err
		}
	}
	for path, value := range p.Filesystem {
		below, isTable := value.(map[string]any)
		if !isTable {
			below = map[string]any{".": value}
		}
		for _, base := range i.basePatterns(path) {
			for rest, level := range below {
				if text, isAccess := level.(string); isAccess {
					access[filepath.Join(base, rest)] = text
				}
			}
		}
	}
	if p.Network.Enabled != nil {
		l.Filtered = !*p.Network.Enabled
	}
	if p.Network.Enabled == nil || *p.Network.Enabled {
		addDomains(p.Network.Domains, l)
	}
	return nil
}

// basePatterns returns what a key of a profile's filesystem table stands for. The temporary directories are the session's own.
func (i invocation) basePatterns(key string) (patterns []string) {
	switch {
	case key == ":root":
		return []string{agent.Everywhere}
	case key == ":workspace_roots" || key == ":project_roots":
		for _, root := range i.roots() {
			patterns = append(patterns, glob.Quote(root))
		}
	case strings.HasPrefix(key, "/") || strings.HasPrefix(key, "~"):
		return []string{i.Pattern(i.dir(), key)}
	}
	return patterns
}

func addDomains(domains map[string]string, l *agent.Limits) {
	if len(domains) > 0 {
		l.Filtered = domains["*"] != "allow"
	}
	for _, domain := range slices.Sorted(maps.Keys(domains)) {
		hosts := []string{domain}
		if apex, found := strings.CutPrefix(domain, "**."); found {
			hosts = []string{apex, "*." + apex}
		}
		if domains[domain] == "allow" {
			l.AllowedHosts = append(l.AllowedHosts, hosts...)
		} else {
			l.DeniedHosts = append(l.DeniedHosts, hosts...)
		}
	}
}

// addPaths turns access by pattern into limits. The most specific pattern decides, and what none names cannot be read.
func (i invocation) addPaths(access map[string]string, l *agent.Limits) {
	writable := func(path string) bool {
		for pattern := glob.Quote(path); ; pattern = filepath.Dir(pattern) {
			if level, named := access[pattern]; named || pattern == agent.Everywhere {
				return level == "write"
			}
		}
	}
	if level := access[agent.Everywhere]; level != "read" && level != "write" {
		l.Hidden = append(l.Hidden, glob.Quote(i.Home))
	}
	for _, pattern := range slices.Sorted(maps.Keys(access)) {
		switch level := access[pattern]; {
		case level == "write":
			l.Writable = append(l.Writable, pattern)
			l.Roots = append(l.Roots, pattern)
			l.Readable = append(l.Readable, pattern)
		case pattern == agent.Everywhere:
		case level == "read":
			l.Readable = append(l.Readable, pattern)
			// A directory above the project is read-only already, and the project has its own entry.
			if !strings.HasPrefix(glob.Quote(i.dir()), pattern+"/") {
				l.ReadOnly = append(l.ReadOnly, pattern)
			}
		default:
			l.Hidden = append(l.Hidden, pattern)
		}
	}
	for _, dir := range append(i.roots(), i.Resolve(i.Dir)) {
		if !writable(dir) {
			l.ReadOnly = append(l.ReadOnly, glob.Quote(dir))
		}
	}
	for _, root := range i.roots() {
		for _, dir := range git.Tops(root) {
			if pattern := glob.Join(dir, ".git"); access[pattern] != "write" && safefile.Exists(filepath.Join(dir, ".git")) && !i.Args.Has("--worktree") {
				l.ReadOnly = append(l.ReadOnly, pattern)
			}
		}
		// A config there could switch the sandbox of a later run off.
		for _, name := range []string{".codex", ".agents"} {
			if pattern := glob.Join(root, name); access[pattern] != "write" {
				l.ReadOnlyDirs = append(l.ReadOnlyDirs, pattern)
			}
		}
	}
}

// roots returns the directories that Codex works in.
func (i invocation) roots() []string {
	roots := []string{i.dir()}
	for _, dir := range i.Args.Values("--add-dir") {
		roots = append(roots, i.Resolve(dir))
	}
	return roots
}

// writableDirs returns the directories of --add-dir, which Codex ignores while it is read-only.
func (i invocation) writableDirs() []string {
	return slices.DeleteFunc(i.Args.Values("--add-dir"), func(dir string) bool {
		return i.Needs.Limits != nil && slices.Contains(i.Needs.Limits.ReadOnly, glob.Quote(i.Resolve(dir)))
	})
}
