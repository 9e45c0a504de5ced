package compile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/layers"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Options describes the session to build a policy for.
type Options struct {
	// Project is empty for the working directory.
	Project string
	// Layers add up.
	Layers []Layer
	// ProjectFiles are where the project's own settings are, or would be. Warnings are about them.
	ProjectFiles []string
	Warnings     []ui.Note
	// Network is empty unless the user has chosen a mode.
	Network policy.Network
	// Record has each program that runs logged.
	Record bool
	// Reduced runs the session without namespaces.
	Reduced bool
	// Program is the path of what the session starts, if that is known yet.
	Program string
	// Agent is nil unless the program is a known agent.
	Agent *agent.Invocation
	// TakeLayer returns the directory of the session's layer over the caches. Without it, the policy has the project's first.
	TakeLayer func(store layers.Store, project string) (string, error)
}

// Result is a policy and what goes with it.
type Result struct {
	Policy policy.Policy
	// Env is the session's environment.
	Env environ.Env
	// Withheld names the variables that were taken out of it.
	Withheld []string
	// Kept names those that a grant has left in it.
	Kept []string
	// InPlaceOfWithheld has those of them that are addresses, without their secrets. Env has these too.
	InPlaceOfWithheld environ.Env
	// Redacted are the files of which the session gets a copy without the secrets, and Secrets the values to look for in them.
	Redacted []RedactedFile
	Secrets  []string
	// Temp is the temporary directory, as the session sees it.
	Temp string
	// Scratch and MoreScratch are the directories to make for a session that cannot have a /tmp of its own.
	Scratch     string
	MoreScratch []string
	// Compared are files that run later and must stay writable.
	Compared []string
	// AgentDir is nil without the agent's preset, and if the session shares that directory with the user.
	AgentDir *AgentDir
	// MountPoints are missing directories that must exist, empty, while the session protects them.
	MountPoints []string
	// GitFiles are the protected files that git acts on. Editors run git all the time, so a new one cannot wait for the session's end.
	GitFiles []string
	// Search has looked for repositories, and finds them again faster than a new one. It is nil without the git preset.
	Search *git.Search
	// Repositories is what it has found.
	Repositories git.Found
	// Layered is what the layer holds for a session without mounts.
	Layered layers.Plan
	// Warnings are shown even with --quiet. Notes are not.
	Warnings, Notes []ui.Note
}

// builder collects rules.
type builder struct {
	Machine
	Result
	// linked are the grants that were reached through a symlink.
	linked  []linkedGrant
	options Options
	// managed is nil if there is no managed policy.
	managed *Managed
	// userFolder holds the user's temporary and cache directories on a Mac.
	userFolder string
	// needs is zero unless the program is a known agent.
	needs agent.Needs
	// keep are the variables that are not withheld.
	keep []string
	// caches are those of the presets, logs their directories that record the user's own runs, and projectFiles what projectHas searches.
	caches             []cache
	logs, projectFiles []string
	// sharedVariables would lead a tool away from a cache that the user shares.
	sharedVariables []string
	// logins caches the paths that ownLogin accepts.
	logins []string
	// unsearched are the rules whose present matches have no rules of their own yet, and matched the paths that have got one.
	unsearched []policy.Rule
	matched    []string
	// unlisted are the directories that the search for a pattern could not list.
	unlisted []string
	// tracked caches the names in each work tree's index.
	tracked map[string][]string
	// settingsPaths are the files that are hidden only for the secrets that they may have.
	settingsPaths []string
	// revealed are the Show rules that are wanted if the home directory is closed.
	revealed []policy.Rule
	// These cache the results of shared, closable, installPrefixes and prefixOf.
	sharedPaths, closablePaths, prefixPaths []string
	prefixes                                map[string][]string
}

// Build returns the policy for a new session.
func Build(m Machine, o Options) (*Result, error) {
	managed, err := m.ManagedPolicy()
	if managed != nil {
		o, err = managed.bind(m, o)
	}
	if err != nil {
		return nil, err
	}
	return build(m, o, managed)
}

func build(m Machine, o Options, managed *Managed) (*Result, error) {
	widest := policy.NetworkHTTPS
	if managed != nil {
		widest = managed.Network
	}
	b := &builder{Machine: m, options: o, managed: managed, Result: Result{
		Policy: policy.Policy{System: m.System, Workspace: m.Workspace, Exit: m.Exit, Network: cmp.Or(o.Network, widest), Record: o.Record, Reduced: o.Reduced, LandlockABI: m.landlockABI()},
		Env:    m.Env,
	}}
	if o.Agent != nil {
		b.needs = o.Agent.Needs
	}
	if err := b.core(); err != nil {
		return nil, err
	}
	if err := b.project(o.Project); err != nil {
		return nil, err
	}
	b.guardProjectFiles()
	for _, layer := range o.Layers {
		if err := b.layer(layer); err != nil && layer.Source == policy.FromConfig {
			return nil, fmt.Errorf("%s: %w", filepath.Join(b.StateDir(), ConfigName), err)
		} else if err != nil && layer.Source != policy.FromFlag && layer.Source != "" {
			return nil, fmt.Errorf("%s: %w", layer.Source, err)
		} else if err != nil {
			return nil, err
		}
	}
	b.show(b.Home, b.AccountHome, b.Machine.Env.Get("HOME"), b.Self, b.Exit, b.Shell(), o.Program)
	b.reveal(b.shownBesideProject()...)
	b.showInTemp(b.Dir)
	if err := b.presets(); err != nil {
		return nil, err
	}
	for _, layer := range o.Layers {
		rules, err := b.secretRules(layer)
		if err != nil {
			return nil, err
		}
		b.add(rules...)
		dropReplaced(&b.Policy, rules)
	}
	if err := b.keepLimits(); err != nil {
		return nil, err
	}
	b.showSettings()
	if err := b.extendPatterns(b.Policy.Rules, b.shownBesideProject()...); err != nil {
		return nil, err
	}
	if err := cmp.Or(b.hideAsInOrigin(), b.hideBackups()); err != nil {
		return nil, err
	}
	b.keepGitDiscovery()
	b.keepGitIdentity()
	if owner := b.stateOwner(); slices.Contains(b.Policy.Presets, owner.Name) {
		b.isolateAgentDir(owner.Files(b.AgentHost()), policy.FromPreset(owner.Name))
	}
	b.layerCaches()
	b.agentNetwork()
	b.settingsHosts()
	b.allowlist()
	b.closeHome()
	if err := b.trim(); err != nil {
		return nil, err
	}
	if err := b.nameMatches(); err != nil { // What is shown may have matches too.
		return nil, err
	}
	ungranted := policy.Policy{System: b.System, Rules: slices.DeleteFunc(slices.Clone(b.Policy.Rules), func(r policy.Rule) bool { return r.Kind != policy.Close })}
	if err := b.hideInOtherRepositories(b.Policy.Rules, &ungranted); err != nil {
		return nil, err
	}
	b.agentSignIn()
	b.Policy.Rules = withWorktrees(b.Policy) // A later preset may have hidden a file in a work tree.
	b.Warnings = append(b.Warnings, b.guardTracked(&b.Policy)...)
	if err := cmp.Or(b.checkLinks(), b.Policy.Validate(), b.checkReach(), b.checkNetwork(b.Policy.Rules)); err != nil {
		return nil, err
	}
	for _, r := range b.Policy.Rules {
		if err := b.checkRevealed(r); err != nil {
			b.Warnings = append(b.Warnings, ui.AsNote(err))
		}
	}
	return &b.Result, nil
}

// shownBesideProject returns the working directory, unless that holds the project. The closed home has such a one anyway, without its other entries.
func (b *builder) shownBesideProject() []string {
	if b.System.Within(b.Policy.Project, b.Dir) {
		return nil
	}
	return []string{b.Dir}
}

// guardProjectFiles has nd7's own files in the project compared, whatever the presets.
func (b *builder) guardProjectFiles() {
	b.Warnings = append(b.Warnings, b.options.Warnings...)
	for _, path := range b.options.ProjectFiles {
		path = b.Workspace.InCopy(path)
		// A file with the other spelling would stop the next session.
		b.Compared = append(b.Compared, path, strings.TrimSuffix(path, ".yaml")+".yml")
	}
}

// CheckLayers returns what Build would say of some layers, whatever the project.
func CheckLayers(m Machine, layers []Layer) ([]ui.Note, error) {
	b := &builder{Machine: m, Result: Result{Policy: policy.Policy{System: m.System}}}
	err := b.core()
	for _, layer := range layers {
		err = cmp.Or(err, b.layer(layer))
	}
	err = cmp.Or(err, b.checkLinks())
	return b.Warnings, err
}

func (b *builder) backend() backend.Backend { return backend.For(&b.Policy) }

func (b *builder) add(rules ...policy.Rule) {
	for _, r := range rules {
		if !slices.Contains(b.Policy.Rules, r) {
			b.Policy.Rules = append(b.Policy.Rules, r)
		}
	}
}

// guard adds a narrowing rule for where a path leads, and keeps each symlink on
// the way from being pointed elsewhere.
func (b *builder) guard(r policy.Rule) { b.guardResolved(r, b.resolve(r.Path)) }

func (b *builder) guardResolved(r policy.Rule, to resolved) {
	onLinks := policy.Protect
	if r.Kind == policy.Seal || r.Kind == policy.Freeze {
		onLinks = policy.Freeze
	}
	for _, link := range to.links {
		b.add(policy.Rule{Kind: onLinks, Path: link, Source: r.Source})
		// A listing shows the symlink, and masks a file that the user puts in its place.
		if r.Kind == policy.Hide && r.Pattern == "" && link == b.ownName(r.Path) && b.listed(link) {
			b.add(policy.Rule{Kind: policy.Hide, Path: link, Source: r.Source})
		}
	}
	r.Path = to.real
	b.add(r)
}

// show makes what the session cannot start without visible, read-only, where it
// lies in the real /tmp or the closed home directory.
func (b *builder) show(paths ...string) {
	b.reveal(paths...)
	b.showInTemp(paths...)
}

func (b *builder) showInTemp(paths ...string) {
	for _, name := range paths {
		if name == "" {
			continue
		}
		to := b.resolve(name)
		for _, actual := range append([]string{to.real}, to.links...) {
			if d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: actual}); d.Rule.Kind == policy.Private && d.Rule.Path == linuxTemp && actual != linuxTemp {
				b.add(policy.Rule{Kind: policy.Read, Path: actual, Source: policy.FromCore})
			}
		}
	}
}

// checkReach refuses a session that could not work.
func (b *builder) checkReach() error {
	for _, needed := range []string{b.Policy.Project, b.Dir, b.Self, b.Exit} {
		d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: needed, Directory: isDir(needed)})
		if !d.Allowed && (d.Rule.Kind != policy.Close || !b.System.Within(b.Policy.Project, needed)) {
			refusal := ui.Notef("the session needs %s, but %s", needed, d.Reason)
			if (d.Rule.Kind == policy.Hide || d.Rule.Kind == policy.Close) && b.managed.permitsAll(b.Machine, &b.Policy, grant.Of(grant.Read, needed)) == nil {
				refusal.Text += "; to open that much of it, add"
				return refusal.Hint(shellword.Join("--read", needed))
			}
			return refusal
		}
	}
	return nil
}

// checkRevealed reports a write grant that has no effect because its path stays hidden.
func (b *builder) checkRevealed(r policy.Rule) error {
	if r.Kind == policy.Write && r.Source != policy.FromCore && b.Policy.Access(policy.Command, r.Path) == policy.Hidden {
		return fmt.Errorf("%s stays hidden: --write alone does not open it, it takes --read too", r.Path)
	}
	return nil
}
