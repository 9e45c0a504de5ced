package compile

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/account"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const linuxTemp = "/tmp"

// DarwinSharedTemp is the real path of /tmp on macOS.
const DarwinSharedTemp = "/private/tmp"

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
	for _, binary := range append([]string{b.Self, b.Exit}, b.Spares...) {
		if binary != NoExit {
			b.add(core(policy.Freeze, binary))
		}
	}
	if err := b.temp(); err != nil {
		return err
	}
	if b.backend().Profiles {
		for _, service := range []string{"com.apple.SystemConfiguration.configd", "com.apple.SecurityServer"} {
			b.add(policy.Rule{Kind: policy.Service, Service: service, Source: policy.FromCore})
		}
	}
	return b.agentState()
}

func (b *builder) temp() (err error) {
	switch b.backend().Kind {
	case backend.LandlockOnly:
		b.Temp = b.Real(linuxTemp) + "/nd7-" + strings.ToLower(rand.Text()[:8])
		b.add(core(policy.Write, b.Temp), core(policy.Hide, mounts.DevDir)) // all of /dev would let root read the disk
		for _, name := range append([]string{"ptmx", "pts", "shm"}, mounts.Devices...) {
			b.add(core(policy.Read, mounts.DevDir+"/"+name), core(policy.Write, mounts.DevDir+"/"+name))
		}
		b.Result.Env = b.Result.Env.With("TMPDIR", b.Temp)
	case backend.Namespaces:
		b.Temp = linuxTemp
		b.add(core(policy.Private, linuxTemp), core(policy.Private, mounts.DevDir))
	case backend.Seatbelt:
		b.Temp, err = b.darwinTemp()
		if err != nil {
			return err
		}
		b.add(core(policy.Write, b.Temp), policy.Rule{Kind: policy.Write, Path: DarwinSharedTemp + "/" + b.stateOwner().TempPrefix, Prefix: true, Source: policy.FromCore})
		// Without the variable, as under ssh or cron, programs would use /tmp.
		if b.Machine.Env.Get("TMPDIR") == "" {
			b.Result.Env = b.Result.Env.With("TMPDIR", b.Temp)
		}
	}
	// Any other temporary directory is read-only.
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		if dir := b.Machine.Env.Get(name); dir != "" && b.Real(dir) != b.Temp {
			b.Result.Env = b.Result.Env.With(name, b.Temp)
		}
	}
	return nil
}

// addImplicit adds a grant that nd7 makes by itself, and protects the symlinks on its way,
// so that no session can point them elsewhere for the next.
func (b *builder) addImplicit(r policy.Rule, to resolved) {
	for _, link := range to.links {
		b.add(policy.Rule{Kind: policy.Protect, Path: link, Source: r.Source})
	}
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
	b.add(b.follow(core(policy.Write, named), to))
	if root := b.RepositoryRoot(to.real); named == "" && root != "" && root != to.real {
		b.Notes = append(b.Notes, ui.Notef("only this directory of the repository is writable; for all of it, add %s", shellword.Join("--project", root)))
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
