package copilot

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
)

// toolchains matches what builds read in the home directory, besides their caches.
const toolchains = "{.gitconfig,.rustup,.nvm,.pyenv,.rbenv,.sdkman,.asdf,.volta,.local/share/mise}"

// settings is the part of one settings file that matters to nd7.
type settings struct {
	file string

	AllowedURLs     []string
	DisableAllHooks *bool
	Sandbox         struct {
		Enabled, AddCurrentWorkingDirectory, AllowDevToolAccess *bool
		Credentials                                             struct{ EnvVars map[string]struct{} }
		UserPolicy                                              struct {
			Filesystem struct{ ReadwritePaths, ReadonlyPaths, DeniedPaths []string }
			Network    struct {
				AllowOutbound              *bool
				AllowedHosts, BlockedHosts []string
			}
		}
	}
}

// loadSettings returns the user's settings, and then the project's.
func loadSettings(i *agent.Invocation) []settings {
	project := filepath.Join(i.Dir, ".github", "copilot")
	all := []settings{{file: i.Files.In(settingsName)}, {file: filepath.Join(project, settingsName)}, {file: filepath.Join(project, "settings.local.json")}}
	for n := range all {
		agent.LoadJSON(all[n].file, &all[n])
	}
	return all
}

// limits lets the project's settings narrow the user's, and not widen them.
func (i invocation) limits() *agent.Limits {
	return i.limitsOf(i.settings[:1]).And(i.limitsOf(i.settings))
}

func (i invocation) limitsOf(all []settings) *agent.Limits {
	// Its sandbox shows only the project, the directories on PATH and the toolchains' own.
	l := &agent.Limits{Off: "add --no-sandbox after copilot", Hidden: []string{glob.Quote(i.Home)}}
	enabled := false
	on := new(true)
	inProject, devTools, outbound := on, on, on
	for _, s := range all {
		if s.Sandbox.Enabled != nil {
			enabled, l.Origin = *s.Sandbox.Enabled, s.file
		}
		files, network := s.Sandbox.UserPolicy.Filesystem, s.Sandbox.UserPolicy.Network
		inProject = cmp.Or(s.Sandbox.AddCurrentWorkingDirectory, inProject)
		devTools = cmp.Or(s.Sandbox.AllowDevToolAccess, devTools)
		outbound = cmp.Or(network.AllowOutbound, outbound)
		l.Hidden = append(l.Hidden, i.patterns(files.DeniedPaths)...)
		l.Readable = slices.Concat(l.Readable, i.patterns(files.ReadonlyPaths), i.patterns(files.ReadwritePaths))
		l.ReadOnly = append(l.ReadOnly, i.patterns(files.ReadonlyPaths)...)
		l.Writable = append(l.Writable, i.patterns(files.ReadwritePaths)...)
		l.AllowedHosts = append(l.AllowedHosts, network.AllowedHosts...)
		l.DeniedHosts = append(l.DeniedHosts, network.BlockedHosts...)
		l.Variables = slices.AppendSeq(l.Variables, maps.Keys(s.Sandbox.Credentials.EnvVars))
	}
	for _, arg := range i.Args.Only(sandboxOptions...) {
		enabled, l.Origin = arg.Name == "--sandbox", arg.Name
	}
	if !enabled {
		return nil
	}
	if project := glob.Quote(i.Dir); !*inProject && !slices.Contains(l.Writable, project) {
		l.ReadOnly = append(l.ReadOnly, project)
	}
	if *devTools {
		l.Writable = append(l.Writable, agent.Everywhere)
		l.Readable = slices.Concat(l.Readable, i.patterns(filepath.SplitList(i.Env.Get("PATH"))), []string{glob.Join(i.Home, toolchains)})
	}
	l.Filtered = !*outbound || len(l.AllowedHosts) > 0
	if !*outbound {
		l.AllowedHosts = nil
	}
	return l
}

func (i invocation) patterns(paths []string) (patterns []string) {
	for _, path := range paths {
		if path != "" {
			patterns = append(patterns, glob.Quote(filepath.Clean(i.Abs(path))))
		}
	}
	return patterns
}
