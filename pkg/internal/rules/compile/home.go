package compile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// HomePreset is the preset that closes the home directory.
const HomePreset = "home"

var fromHome = policy.FromPreset(HomePreset)

// sharedDirs hold the files of many programs, or of many matters.
var sharedDirs = []string{
	"~", "~/.local", "$CONFIG", "$DATA", "$STATE", "$XDG_CACHE", "~/Desktop", "~/Documents", "~/Downloads",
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
	for _, dir := range b.HomeDirs() {
		holds := func(system string) bool { return b.System.Within(b.Real(system), dir) }
		switch {
		case b.Policy.Closed(policy.Floor, dir) || policy.CheckPath(dir) != nil:
		case slices.ContainsFunc(systemDirs, holds):
			if slices.Contains(b.Homes(), dir) {
				b.Warnings = append(b.Warnings, ui.Notef("the %s does not close %s, which holds the system's files: give the account a home directory of its own", fromHome, dir))
			}
		default:
			// This rule showed a home directory that lies in /tmp.
			b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return r == core(policy.Read, dir) })
			b.add(policy.Rule{Kind: policy.Close, Path: dir, Source: fromHome})
		}
	}
	b.showRevealed()
}

// reveal keeps some paths visible in the closed home directory, with the symlinks on their way.
// It follows no symlink that a session could have made.
func (b *builder) reveal(source policy.Source, paths ...string) {
	for _, name := range paths {
		if name == "" {
			continue
		}
		to := b.resolve(name)
		if i := slices.IndexFunc(to.links, b.planted); i >= 0 {
			to = resolved{real: to.links[i], links: to.links[:i]}
		}
		b.revealLinks(source, to)
		b.revealed = append(b.revealed, policy.Rule{Kind: policy.Show, Path: to.real, Source: source})
	}
}

// revealLinks keeps the symlinks on the way to a path visible. A symlink shows nothing of what it leads to.
func (b *builder) revealLinks(source policy.Source, to resolved) {
	for _, link := range to.links {
		b.revealed = append(b.revealed, policy.Rule{Kind: policy.Show, Path: link, Source: source})
	}
}

// planted reports whether a session could have made or changed the file at a real path.
func (b *builder) planted(path string) bool {
	return b.Policy.Access(policy.Command, path) == policy.Writable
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
