package compile

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// developerDir returns the directory of Xcode or of its Command Line Tools that xcrun uses, or "".
func (m Machine) developerDir() string {
	chosen := m.Env.Get("DEVELOPER_DIR")
	const inApp = "/Contents/Developer"
	for _, dir := range []string{chosen + inApp, chosen, "/var/db/xcode_select_link", "/Applications/Xcode.app" + inApp, "/Library/Developer/CommandLineTools"} {
		if _, err := os.Stat(dir); err == nil && filepath.IsAbs(dir) {
			return dir
		}
	}
	return ""
}

// BehindShim returns what runs in the place of a program that is one of Apple's shims, such as /usr/bin/git.
// The tool of that name comes first, and then the parts of it that it starts.
func (m Machine) BehindShim(program string) []string {
	if m.System != policy.Darwin || filepath.Dir(program) != "/usr/bin" {
		return nil
	}
	dir, name := m.developerDir(), filepath.Base(program)
	tools := []string{dir + "/usr/bin/" + name, dir + "/Toolchains/XcodeDefault.xctoolchain/usr/bin/" + name}
	i := slices.IndexFunc(tools, func(tool string) bool { return isRegular(m.Real(tool)) })
	if dir == "" || i < 0 {
		return nil
	}
	tool := m.Real(tools[i])
	// Git's helpers and Python's real interpreter lie under the tool's own prefix.
	part, has := map[string]string{"git": "libexec/git-core", "python3": "Resources/Python.app/Contents/MacOS/Python"}[name]
	if to := m.resolve(filepath.Join(tool, "../..", part)); has && to.err == nil {
		return []string{tool, to.real}
	}
	return []string{tool}
}

// withShimmed returns a rule, and for the grant of a shim also those for what runs in its place.
func (m Machine) withShimmed(r policy.Rule) []policy.Rule {
	rules := []policy.Rule{r}
	if r.Kind == policy.Exec {
		for _, path := range m.BehindShim(r.Path) {
			rules = append(rules, policy.Rule{Kind: policy.Exec, Path: path, Source: r.Source})
		}
	}
	return rules
}
