// Package compile builds a session's policy from the core rules and what the
// user asked for. Each path in a policy is resolved here, once and outside the
// sandbox; the back ends follow no symlink in it afterwards.
package compile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/spelling"
	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/sys/account"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Machine is the facts that a policy depends on. Its paths are real ones.
type Machine struct {
	System policy.System
	// Home is $HOME, which programs use. AccountHome, usually the same, holds nd7's state.
	Home, AccountHome string
	Dir               string
	Env               environ.Env
	// Volume corrects the spelling of each name in a path.
	Volume spelling.Volume
	// LandlockABI is the kernel's, or 0 if it has none.
	LandlockABI int
	// Self is the running program, and Exit the nd7-exec that sessions use.
	Self, Exit string
	// Spares are other copies of the binaries, which a later setup or run may use.
	Spares []string
	// MacRoot is "", but where a test plays a Mac. It is put before /private.
	MacRoot string
	// Workspace is nil but for a session in one. A path in its origin then leads to the copy.
	Workspace *policy.Workspace
	// ReadManaged returns the managed policy, or nil if there is none. It is nil where none binds.
	ReadManaged func() (*Managed, error)
	// atOrigin is true if a new session will see its workspace at the origin's path.
	atOrigin bool
}

// Here returns the facts for this process, but for nd7's binaries.
func Here() (Machine, error) {
	m := Machine{System: policy.System(runtime.GOOS), Env: os.Environ(), Volume: spelling.System}
	if root := seam.Get().MacRoot; root != "" {
		m.System, m.MacRoot = policy.Darwin, root
	}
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
	bare := Machine{System: m.System, Volume: m.Volume}
	m.Home, m.AccountHome, m.Dir = bare.Real(m.Home), bare.Real(m.AccountHome), bare.Real(m.Dir)
	abi, _ := landlock.Version() // Starting a session reports the error.
	m.LandlockABI = int(abi)
	return m, nil
}

// landlockABI is 0 where a Linux machine shows the policy of a Mac.
func (m Machine) landlockABI() int {
	if m.System != policy.Linux {
		return 0
	}
	return m.LandlockABI
}

// StateDir returns ~/.nd7.
func (m Machine) StateDir() string { return filepath.Join(m.AccountHome, account.StateName) }

// WorkspacesDir returns the directory of the workspaces' copies. They cannot lie in ~/.nd7, which no rule opens.
func (m Machine) WorkspacesDir() string { return m.Real(m.workspacesName()) }

func (m Machine) workspacesName() string { return m.StateDir() + "-workspaces" }

// Homes returns the one or two home directories.
func (m Machine) Homes() []string { return slices.Compact([]string{m.Home, m.AccountHome}) }

// darwinShell is the shell on macOS when the user's is neither bash nor zsh.
const darwinShell = nd7exec.DarwinShell

// Shell returns the user's shell if it is bash or zsh, the two that agents
// and their hooks work with, and otherwise the system's.
func (m Machine) Shell() string {
	fallback := "/bin/bash"
	if m.System == policy.Darwin {
		fallback = darwinShell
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
