// Package compile builds a session's policy from the core rules and what the
// user asked for. It is where paths meet the file system: each is resolved
// here, once and outside the sandbox.
package compile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/sys/account"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Env is an environment, as os.Environ returns it.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range e {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Without returns the environment less some variables.
func (e Env) Without(names ...string) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// With returns the environment with a variable set.
func (e Env) With(name, value string) Env { return append(e.Without(name), name+"="+value) }

// Machine is the facts that a policy depends on. Its paths are real ones.
type Machine struct {
	System policy.System
	// Home is $HOME, which programs use. AccountHome, usually the same, holds nd7's state.
	Home, AccountHome string
	Dir               string
	Env               Env
	// Binaries is the running nd7 and the exit that sessions use: the
	// root-owned one if Copy is current, and otherwise that of Installed.
	install.Binaries
	Installed install.Binaries
	Copy      install.CopyState
	// Spares are other copies of the binaries, which a later setup or run may use.
	Spares []string
}

// Here returns the facts for this process.
func Here() (Machine, error) {
	m := Machine{System: policy.System(runtime.GOOS), Env: os.Environ()}
	var err error
	m.AccountHome, err = account.Home()
	if err != nil {
		return m, err
	}
	m.Home = m.Env.Get("HOME")
	if !filepath.IsAbs(m.Home) {
		m.Home = m.AccountHome
	}
	m.Dir, err = unix.Getwd()
	if err != nil {
		return m, fmt.Errorf("cannot find the working directory: %w", err)
	}
	bare := Machine{System: m.System}
	m.Home, m.AccountHome, m.Dir = bare.Real(m.Home), bare.Real(m.AccountHome), bare.Real(m.Dir)
	m.Installed, err = install.Find()
	if err != nil {
		return m, err
	}
	m.Binaries = install.Binaries{Self: m.canonical(m.Installed.Self), Exit: m.canonical(m.Installed.Exit)}
	m.Copy = m.Installed.RootCopy()
	if m.Copy == install.Current {
		m.Exit, m.Spares = install.RootOwned().Exit, []string{m.Exit, install.RootOwned().Self}
	}
	return m, nil
}

// StateDir returns ~/.nd7.
func (m Machine) StateDir() string { return filepath.Join(m.AccountHome, account.StateName) }

// Homes returns the one or two home directories.
func (m Machine) Homes() []string { return slices.Compact([]string{m.Home, m.AccountHome}) }

// Claude returns where Claude Code keeps its files.
func (m Machine) Claude() claude.Paths {
	dir := m.Env.Get(claude.ConfigDirVar)
	if dir != "" {
		dir = m.Abs(dir)
	}
	return claude.Locate(m.Home, dir)
}

// Shell returns the user's shell if it is bash or zsh, the two that Claude Code
// and the hook's line work with, and otherwise the system's.
func (m Machine) Shell() string {
	fallback := "/bin/bash"
	if m.System == policy.Darwin {
		fallback = nd7exec.DarwinShell
	}
	for _, shell := range []string{m.Env.Get("SHELL"), fallback, "bash"} {
		if name := filepath.Base(shell); name == "bash" || name == "zsh" {
			if found, err := exec.LookPath(shell); err == nil && filepath.IsAbs(found) {
				return found
			}
		}
	}
	return fallback
}

// darwinTemp asks for the user's temporary directory, which Apple's tools use whatever TMPDIR says.
func (m Machine) darwinTemp() (string, error) {
	const name = "DARWIN_USER_TEMP_DIR"
	if runtime.GOOS != "darwin" { // a profile rendered elsewhere is only for reading
		return "/private/var/folders/xx/T", nil
	}
	out, err := exec.Command("/usr/bin/getconf", name).Output()
	if dir := strings.TrimSpace(string(out)); err == nil && filepath.IsAbs(dir) {
		return m.Real(dir), nil
	}
	return "", fmt.Errorf("getconf does not know %s, the user's temporary directory", name)
}
