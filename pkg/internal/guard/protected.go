package guard

import (
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// unprotected returns the paths that a rule protects, and that the kernel cannot keep from the session.
func unprotected(p *policy.Policy) (paths []string) {
	b := backend.For(p)
	for _, r := range p.Rules {
		// The HEAD and index of a linked work tree run nothing.
		if r.Kind != policy.Protect || b.ProtectsMissing || git.IsLinked(filepath.Dir(r.Path)) || p.Access(policy.Floor, filepath.Dir(r.Path)) != policy.Writable {
			continue
		}
		if !b.ProtectsExisting || (!r.Make && !safefile.Exists(r.Path) && p.Access(policy.Floor, r.Path) != policy.Writable) {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

// makeProtectable creates each protected hooks directory and config.worktree that is missing, so that a mount can cover it. Git
// takes an empty one as it takes none. With config.worktree protected, git sparse-checkout fails before it changes anything.
func makeProtectable(p *policy.Policy) {
	if !backend.For(p).Mounts {
		return
	}
	for _, r := range p.Rules {
		name, dir := filepath.Base(r.Path), filepath.Dir(r.Path)
		// If either call fails, the path is compared.
		switch {
		case r.Kind != policy.Protect || (name != "hooks" && name != "config.worktree") || safefile.Exists(r.Path):
		case !isReal(dir) || !safefile.Exists(filepath.Join(dir, "HEAD")) || p.Access(policy.Command, dir) != policy.Writable:
		case name == "hooks":
			_ = os.Mkdir(r.Path, 0o777)
		default:
			_ = safefile.Create(r.Path, "")
		}
	}
}

// isReal reports whether a path exists and has no symlink in it.
func isReal(path string) bool { return safefile.Resolve("/", path) == path }
