package gitconfig

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Copied returns the config files of which a session gets a private copy: those
// that are protected from its start, in a git directory that it can write.
func Copied(p *policy.Policy) (paths []string) {
	if !backend.For(p).Mounts {
		return nil
	}
	for _, rule := range p.Rules {
		if rule.Kind != policy.Protect || rule.Source != policy.FromPreset("git") || filepath.Base(rule.Path) != "config" {
			continue
		}
		head := filepath.Join(filepath.Dir(rule.Path), "HEAD")
		protected := p.Access(policy.Floor, rule.Path) == policy.ReadOnly && p.Access(policy.Floor, head) == policy.Writable
		if protected && isRegular(rule.Path) && isRegular(head) && !slices.Contains(paths, rule.Path) {
			paths = append(paths, rule.Path)
		}
	}
	return paths
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}
