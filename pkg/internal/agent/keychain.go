package agent

import (
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// KeychainSocket is the name, in the shared directory, of the socket on which nd7 run serves an agent's keychain items.
const KeychainSocket = "keychain"

// ServeKeychain puts a security first on the PATH through which the agent reaches its own items, and returns its directory.
// It adds none, and returns "", where the user has opened the keychain or has asked for the core rules alone.
func (l *Launch) ServeKeychain(server keychain.Server) (dir string) {
	s := l.session
	if s.Policy.System != policy.Darwin {
		return ""
	}
	l.Programs = append(l.Programs, server.Program)
	if len(s.Policy.Presets) == 0 || slices.Contains(s.Policy.Presets, keychain.Preset) {
		return ""
	}
	l.Keychain = &server
	command := shellword.Join(s.Self, "security", filepath.Join(s.Shared.Inside, KeychainSocket), server.Program)
	program := l.addProgram("login/security", "#!/bin/sh\nexec "+command+` "$@"`+"\n")
	l.PutOnPath(program)
	return filepath.Dir(program)
}
