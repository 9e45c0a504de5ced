package compile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/account"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// NoExit is the Exit of a session that has none. No file can have this path.
const NoExit = "/dev/null/nd7-exec"

// ConfigName is the name of the config file in ~/.nd7.
const ConfigName = "config.yaml"

func core(kind policy.Kind, path string) policy.Rule {
	return policy.Rule{Kind: kind, Path: path, Source: policy.FromCore}
}

// core adds the rules that no flag removes, but for the project's.
func (b *builder) core() error {
	for _, home := range b.Homes() {
		for _, name := range []string{".ssh", ".aws"} {
			b.guard(policy.Rule{Kind: policy.Hide, Path: filepath.Join(home, name), Make: true, Source: policy.FromCore})
		}
		b.guard(policy.Rule{Kind: policy.Seal, Path: filepath.Join(home, account.StateName), Make: true, Source: policy.FromCore})
	}
	if config := filepath.Join(b.StateDir(), ConfigName); !b.System.Within(b.Real(config), b.Real(b.StateDir())) {
		b.guard(core(policy.Seal, config))
	}
	if b.managed != nil { // Root's session could write it otherwise.
		b.guard(core(policy.Freeze, filepath.Dir(b.managed.Path)))
		b.guard(core(policy.Freeze, b.managed.Path))
	}
	for _, binary := range append([]string{b.Self, b.Exit}, b.Spares...) {
		if binary != NoExit {
			b.add(core(policy.Freeze, binary))
		}
	}
	if err := cmp.Or(b.sealOrigin(), b.temp()); err != nil {
		return err
	}
	if b.backend().Profiles {
		for _, service := range []string{"com.apple.SystemConfiguration.configd", "com.apple.SecurityServer"} {
			b.add(policy.Rule{Kind: policy.Service, Service: service, Source: policy.FromCore})
		}
	}
	return b.agentState()
}

// addImplicit adds a grant that nd7 makes by itself, and protects the symlinks on its way,
// so that no session can point them elsewhere for the next.
func (b *builder) addImplicit(r policy.Rule, to resolved) {
	for _, link := range to.links {
		b.add(policy.Rule{Kind: policy.Protect, Path: link, Source: r.Source})
	}
	b.revealLinks(to)
	r.Path = to.real
	b.add(r)
}

// HoldsHome reports whether dir is a home directory or lies above one.
func (m Machine) HoldsHome(dir string) bool {
	return m.System.Within(m.Home, dir) || m.System.Within(m.AccountHome, dir)
}

func (b *builder) project(named string) error {
	to, err := b.existing(cmp.Or(named, b.Dir))
	if err != nil {
		return err
	}
	if info, err := os.Stat(to.real); err != nil || !info.IsDir() {
		return fmt.Errorf("the project %s is not a directory", to.real)
	}
	if named == "" && b.HoldsHome(to.real) {
		return ui.Notef("%s holds your whole home directory: start in a project's directory, or to make all of it writable, add", to.real).
			Hint(shellword.Join("--project", to.real))
	}
	if err := b.checkWritable(to.real); err != nil {
		return err
	}
	b.Policy.Project = to.real
	rule := core(policy.Write, named)
	rule.Sockets = b.backend().Profiles && !b.holdsOthersSockets(to.real)
	b.add(b.follow(rule, to))
	if root := b.RepositoryRoot(to.real); named == "" && root != "" && root != to.real {
		b.Notes = append(b.Notes, ui.Notef("only this directory of the repository is writable; for all of it, add %s", shellword.Join("--project", b.Workspace.InOrigin(root))))
	}
	return nil
}

// RepositoryRoot returns the nearest directory, at or above dir and below the
// home directory, that has a .git. It runs no git, which would obey the project.
func (m Machine) RepositoryRoot(dir string) string {
	for ; !m.HoldsHome(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// Top returns the root of a directory's repository, or else the directory.
func (m Machine) Top(dir string) string { return cmp.Or(m.RepositoryRoot(dir), dir) }
