package selftest

import (
	"os"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

func keychainRows() rows {
	const file = "~/Library/Keychains/file"
	return onMac(
		refuses(read, file), refuses(write, file),
		modelOnly(refuses(lookup, keychain.Service, "com.apple.securityd", "com.apple.securityd.xpc", "com.apple.secd", "com.apple.security.keychaind", "com.apple.security.agent")),
		after("--preset keychain", live(read, file), live(write, file), modelOnly(live(lookup, keychain.Service)), refuses(read, "~/.netrc")),
	)
}

// Script runs a shell script in a session with some flags, and returns all that it printed.
// With a server, the script is started as the default agent is, and so has the keychain's front end.
func (s *Fixture) Script(flags, script string, server *keychain.Server) (string, error) {
	file, output := s.Abs("~/project/trial"), s.Abs("~/project/output")
	if err := os.WriteFile(file, []byte("exec >"+shellword.Quote(output)+" 2>&1\n"+script+"\nexit 0\n"), 0o600); err != nil {
		return "", err
	}
	o := run.Options{Policy: s.Options(Case{Flags: flags}), Args: []string{"/bin/sh", file}, Ask: new(false)}
	if server != nil {
		spec := *registry.Default()
		spec.Configure = func(*agent.Invocation) (agent.Route, error) {
			return func(_ agent.Session, l *agent.Launch) error {
				l.ServeKeychain(*server)
				return nil
			}, nil
		}
		o.Agent = &spec
		o.AgentSettings = func(*agent.Spec) agent.Settings { return nil }
	}
	t, err := s.begin(o)
	if err != nil {
		return "", err
	}
	if err := t.end(nil); err != nil {
		return "", err
	}
	text, err := os.ReadFile(output)
	return string(text), err
}
