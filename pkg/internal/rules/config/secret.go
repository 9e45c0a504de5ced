package config

import (
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ReadSecret reads a secret from the user's own configuration, as this process sees it.
// It runs no program that the policy lets a session control.
func ReadSecret(m compile.Machine, p *policy.Policy, name string, detached bool) ([]secret.Login, error) {
	spec, err := secret.Parse(name)
	if err != nil {
		return nil, err
	}
	file, err := Load(Path(m))
	if err != nil {
		return nil, err
	}
	writable := func(program string) bool { return m.SessionControls(p, program) }
	return secret.Sources{Env: m.TrustedEnv(p), Writable: writable, Npmrc: m.Npmrc(), AWS: m.AWSFiles(), Commands: file.SecretCommands, Detached: detached}.Read(spec)
}
