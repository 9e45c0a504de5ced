package compile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// HomePreset is the preset that closes the home directory.
const HomePreset = "home"

var fromHome = policy.FromPreset(HomePreset)

// sharedDirs hold the files of many programs, or of many matters.
var sharedDirs = []string{
	"~", "~/.local", "$CONFIG", "$DATA", "$STATE", "$XDG_CACHE", "~/Desktop", "~/Documents", "~/Downloads",
	"~/Pictures", "~/Movies", "~/Videos", "~/Music", "~/Dropbox", "~/Library/CloudStorage", "~/Library/Mobile Documents/com~apple~CloudDocs",
	"~/Library", "~/Library/Application Support", "~/Library/Caches", "~/Library/Preferences",
}

// systemDirs are those without which no program runs. A container's home directory may be one of them, or the root.
var systemDirs = []string{"/etc", "/tmp", "/var/tmp", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/usr/local/bin", "/usr/local/share"}

// closesHome reports whether the session's home directory is closed. It is known once the presets have been chosen.
func (b *builder) closesHome() bool { return slices.Contains(b.Policy.Presets, HomePreset) }

// closeHome closes the home directory, and shows what the session needs of it.
// It comes last, so that each earlier step decides by the inner layer alone.
func (b *builder) closeHome() {
	if !b.closesHome() {
		return
	}
	b.revealTools()
	needs := b.followSettings()
	needs.toolSettings()
	b.hideBesidePrograms(needs.show)
	b.reveal(needs.show...)
	for _, home := range b.Homes() {
		if !slices.Contains(b.closable(), home) {
			b.Warnings = append(b.Warnings, ui.Notef("the %s does not close %s, which holds the system's files: give the account a home directory of its own", fromHome, home))
		}
	}
	b.Policy.Rules = b.withClosedHome(b.Policy.Rules)
	if dir := b.AgentDir; dir != nil && dir.Divided {
		b.revealed = slices.DeleteFunc(b.revealed, func(r policy.Rule) bool { return r.Path == dir.Path })
	}
	b.narrowExceptions()
	b.closeAgentDir()
	b.showRevealed()
	b.warnOfClosed(needs.wanted)
}

// withClosedHome returns some rules with a Close rule for each closable directory.
func (b *builder) withClosedHome(rules []policy.Rule) []policy.Rule {
	p := policy.Policy{System: b.System, Rules: slices.Clone(rules)}
	for _, dir := range b.closable() {
		// This rule showed a home directory that lies in /tmp.
		p.Rules = slices.DeleteFunc(p.Rules, func(r policy.Rule) bool { return r == core(policy.Read, dir) })
		if closes := (policy.Rule{Kind: policy.Close, Path: dir, Source: fromHome}); !p.Closed(policy.Floor, dir) && !slices.Contains(p.Rules, closes) {
			p.Rules = append(p.Rules, closes)
		}
	}
	return p.Rules
}

// narrowExceptions keeps the exceptions to an agent's own sandbox from opening the closed home directory.
// Each is replaced by its part that the session would see without that sandbox.
func (b *builder) narrowExceptions() {
	isException := func(r policy.Rule) bool {
		return r.Kind == policy.Read && r.Source == FromAgentSandbox && b.inHome(r.Path)
	}
	if !slices.ContainsFunc(b.Policy.Rules, isException) {
		return
	}
	before := b.Policy
	b.Policy.Rules = slices.DeleteFunc(slices.Clone(before.Rules), isException)
	open := slices.DeleteFunc(slices.Concat(b.Policy.Rules, b.revealed), func(r policy.Rule) bool {
		return r.Kind != policy.Write && r.Kind != policy.Read && (r.Kind != policy.Show || b.shared(r.Path))
	})
	for _, exception := range before.Rules {
		if !isException(exception) {
			continue
		}
		for _, r := range open {
			switch {
			case b.System.Within(exception.Path, r.Path):
				b.add(exception)
			case !b.System.Within(r.Path, exception.Path):
			case slices.Contains(b.settingsPaths, r.Path):
				b.add(policy.Rule{Kind: policy.Show, Path: r.Path, Source: FromAgentSandbox})
			case !slices.Contains([]policy.Access{policy.Hidden, policy.Own}, before.Access(policy.Floor, r.Path)):
				b.add(policy.Rule{Kind: policy.Read, Path: r.Path, Source: FromAgentSandbox})
			}
		}
	}
	// A Read rule opens the session's own directory while that is hidden, and the user's otherwise.
	for _, r := range before.Regions(policy.Floor) {
		if r.Access == policy.Own && r.Outer != policy.Own && b.Policy.Access(policy.Floor, r.Path) == policy.Hidden {
			b.add(policy.Rule{Kind: policy.Read, Path: r.Path, Source: FromAgentSandbox})
		}
	}
}

// closable returns the home directories and the XDG directories, but for any that holds the system's files.
func (b *builder) closable() []string {
	if b.closablePaths == nil {
		system := make([]string, len(systemDirs))
		for i, dir := range systemDirs {
			system[i] = b.Real(dir)
		}
		b.closablePaths = slices.DeleteFunc(b.HomeDirs(), func(dir string) bool {
			return policy.CheckPath(dir) != nil || slices.ContainsFunc(system, func(name string) bool { return b.System.Within(name, dir) })
		})
	}
	return b.closablePaths
}

// warnOfClosed names what settings need and the session does not get, since a hook or a file of instructions can fail in silence.
func (b *builder) warnOfClosed(wanted []wantedPath) {
	var files, told []string
	flags, secrets := map[string][]string{}, map[string]string{}
	for _, w := range wanted {
		to := b.resolve(w.path)
		if to.err != nil || slices.Contains(told, to.real) || policy.CheckPath(to.real) != nil || b.shared(to.real) || !b.closedOnly(to.real) {
			continue
		}
		if flags[w.by] == nil {
			files = append(files, w.by)
		}
		told = append(told, to.real)
		flags[w.by] = append(flags[w.by], "--read", to.real)
		if name := ui.Tilde(to.real, b.Home); SecretName(name) || HoldsSecret(to.real) {
			secrets[w.by] += "; " + name + " seems to hold a secret, which the agent could then send on"
		}
	}
	for _, file := range files {
		warning := ui.Notef("%s needs a part of your home directory that the session cannot see, and may not work%s; if the session may read that, add", ui.Tilde(file, b.Home), secrets[file])
		b.Warnings = append(b.Warnings, warning.Hint(shellword.Join(flags[file]...)))
	}
}

// closedOnly reports whether a real path would be visible but for the closed home directory.
func (b *builder) closedOnly(path string) bool {
	return b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: path, Directory: isDir(path)}).Rule.Kind == policy.Close
}

// reveal keeps some paths visible in the closed home directory, with the symlinks on their way.
// It follows no symlink that a session could have made.
func (b *builder) reveal(paths ...string) {
	// A symlink in the project that is protected now may be an earlier session's.
	untrusted := func(link string) bool {
		return b.planted(link) || protectedAsNamed(&b.Policy, link) || b.System.Within(link, b.Policy.Project)
	}
	for _, name := range paths {
		if name == "" {
			continue
		}
		to := b.resolve(name)
		if i := slices.IndexFunc(to.links, untrusted); i >= 0 {
			to = resolved{real: to.links[i], links: to.links[:i]}
		}
		b.revealLinks(to)
		b.revealed = append(b.revealed, policy.Rule{Kind: policy.Show, Path: to.real, Source: fromHome})
	}
}

// revealLinks keeps the symlinks on the way to a path visible. A symlink shows nothing of what it leads to.
func (b *builder) revealLinks(to resolved) {
	for _, link := range to.links {
		b.revealed = append(b.revealed, policy.Rule{Kind: policy.Show, Path: link, Source: fromHome})
	}
}

// shared reports whether a real path is, or holds, a directory that is never shown as a whole.
func (b *builder) shared(path string) bool {
	if b.sharedPaths == nil {
		for _, pattern := range sharedDirs {
			for _, name := range b.everyPath(pattern) {
				b.sharedPaths = append(b.sharedPaths, b.Real(name))
			}
		}
	}
	return slices.ContainsFunc(b.sharedPaths, func(dir string) bool { return b.System.Within(dir, path) })
}

// Shared reports whether a real path is, or holds, a directory with the files of many programs or of many matters.
func (m Machine) Shared(path string) bool {
	return (&builder{Machine: m, Result: Result{Policy: policy.Policy{System: m.System}}}).shared(path)
}

// showRevealed adds a rule for each revealed path that is closed.
func (b *builder) showRevealed() {
	// A directory comes before what is in it.
	slices.SortStableFunc(b.revealed, func(x, y policy.Rule) int { return strings.Compare(x.Path, y.Path) })
	for _, r := range slices.CompactFunc(b.revealed, func(x, y policy.Rule) bool { return x.Path == y.Path }) {
		if policy.CheckPath(r.Path) != nil || !b.Policy.Closed(policy.Command, r.Path) || b.shared(r.Path) {
			continue
		}
		// Inside a hidden directory the rule would give only a mask, which tells that the file exists.
		above := b.Policy.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: filepath.Dir(r.Path), Directory: true})
		if above.Allowed || above.Rule.Kind == policy.Close {
			b.add(r)
		}
	}
	b.revealed = nil
}
