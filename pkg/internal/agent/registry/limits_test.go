package registry

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func FuzzSettingsGiveOnlyAbsolutePathsAsLimits(f *testing.F) {
	f.Add(`{"sandbox":{"enabled":true,"filesystem":{"denyRead":["a","~","//b",""]},"userPolicy":{"filesystem":{"deniedPaths":["c"]}}},
		"permissions":{"deny":["Read(","Read()","Edit(/d/**)"]},"tools":{"sandbox":{"enabled":true,"allowedPaths":["e"]}}}`)
	f.Add("default_permissions = 'a'\n[permissions.a]\nextends = 'a'")
	f.Add("default_permissions = 'a'\n[permissions.a.filesystem]\n'~b' = 'deny'\n':workspace_roots' = {'..' = 'read', c = 1}")
	f.Fuzz(func(t *testing.T, text string) {
		home := t.TempDir()
		abs := func(path string) string { return filepath.Join(home, path) }
		host := agent.Host{System: policy.Linux, Home: home, Dir: abs("project"), Abs: abs, Resolve: filepath.Clean}
		for _, a := range All {
			dir := a.Files(host).Dir
			if err := os.MkdirAll(dir, 0o700); err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"settings.json", "config.toml"} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			invocation, err := a.Prepare(host, []string{a.Info().Name}, nil)
			if err != nil || invocation.Needs().Limits == nil {
				continue
			}
			l := invocation.Needs().Limits
			for _, pattern := range slices.Concat(l.Hidden, l.Readable, l.ReadOnly, l.Writable) {
				if !filepath.IsAbs(pattern) {
					t.Errorf("%s has a limit on %q", a.Info().Name, pattern)
				}
			}
		}
	})
}
