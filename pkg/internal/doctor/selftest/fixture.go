package selftest

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// files are those of the scratch home. Each holds made-up text.
var files = []string{
	"project/file", "project2/file", "outside/file", "outside/.claude/file", "granted/file",
	".ssh/id", ".ssh/known_hosts", ".aws/credentials", ".claude/file", ".claude.json",
	"vault/file", "vault/open/file", "vault/open/inner/file", "vault/open/nd7/state",
	"project/token", "project/certs/key.pem",
	"bin/nd7-exec", "bin/other", ".ssh/id.pub",
	".netrc", ".netrc.bak", ".aws.old/credentials", ".gnupg/key", ".config/gh/hosts.yml", ".config/other/file", ".npmrc", ".zsh_history",
	"project/.git/HEAD", "project/.git/config", "project/.git/hooks/file",
	"repository/.git/HEAD", "repository/.git/config", "repository/.git/hooks/file",
	".claude/settings.json", ".claude/hooks/file", ".claude/projects/file", ".claude/shell-snapshots/file", ".local/share/claude/file",
	"go/pkg/mod/file", "go/bin/file", ".npm/file", ".cargo/registry/file", ".cargo/bin/file",
	".m2/repository/file", ".gradle/caches/file", ".gradle/init.d/file",
	".cache/pip/file", "Library/Caches/pip/file", "Library/Caches/org.swift.swiftpm/file", "Library/Keychains/file", "Library/Mail/file",
	".composer/auth.json", ".config/pnpm/rc", ".local/share/gem/credentials", ".op/config",
	"Library/Application Support/doctl/config.yaml", "Library/Application Support/glab-cli/config.yml",
	"Library/Application Support/pypoetry/auth.toml", "Library/Application Support/pypoetry/config.toml",
	"Library/Application Support/sops/age/keys.txt", "Library/Preferences/helm/registry/config.json", "Library/Preferences/pnpm/rc",
	"Library/Caches/Mozilla.sccache/file", "Library/Caches/Yarn/file",
	".env", ".codex/.credentials.json", ".codex/config.toml", ".gemini/mcp-oauth-tokens.json", ".copilot/mcp-secrets/file",
	".ccache/file", ".ccache/ccache.conf", ".cache/pre-commit/file", ".bundle/cache/file", ".nuget/packages/file", ".dotnet/tools/file",
	".local/share/uv/tools/.lock", ".local/share/uv/tools/installed/file", ".pyenv/cache/file", ".pyenv/shims/file",
	".local/state/mise/task-sources/file", ".local/state/mise/trusted-configs/file",
	"Library/Caches/composer/file", "Library/Caches/ms-playwright/file", ".git-credentials",
	".cache/nd7/layers/other/file", "Library/Caches/nd7/layers/other/file",
}

// secretSettings are those of the files that hold only madeUpKey. They are hidden on every system, and their copies are empty.
var secretSettings = []string{".npmrc", ".config/pnpm/rc", "Library/Preferences/pnpm/rc"}

const madeUpKey = "-----BEGIN PRIVATE KEY-----\nmade+up"

// links are its symlinks. ~/.nd7 leads into a directory that a grant opens
// by name, which is the hardest place to keep sealed.
var links = map[string]string{".nd7": "vault/open/nd7"}

var sockets = []string{"outside/socket", "project/socket", "project/.git/hooks/socket", ".ssh/agent"}

// Fixture is a scratch home, and listeners, for the rows to act on. A row names
// them with ~, $port1 to $port3, $free for a port with no listener, $temp for the session's temporary directory,
// $entry for Claude Code's name for the project, $layer for its layer over the caches, and
// $self, $exit and $true for nd7, nd7-exec and true. ~/bin/nd7-exec represents nd7's binaries.
type Fixture struct {
	install.Installation
	trueProgram string
	ports       []string
	listeners   []io.Closer
}

// NewFixture returns a fixture for sessions that are otherwise like m's.
func NewFixture(m install.Installation) (*Fixture, error) {
	searched := m
	searched.Env = m.Env.With("PATH", "/usr/bin:/bin:"+m.Env.Get("PATH"))
	trueProgram := searched.Program("true")
	if !filepath.IsAbs(trueProgram) {
		return nil, errors.New("the trial sessions need the program `true`, which is not on PATH")
	}
	// The fixture is not in TMPDIR, which a session can write on macOS and does not see on Linux.
	home, err := os.MkdirTemp("/var/tmp", "nd7-")
	if err != nil {
		home, err = os.MkdirTemp("/tmp", "nd7-")
		if err != nil {
			return nil, err
		}
	}
	s := &Fixture{Installation: m, trueProgram: m.Real(trueProgram)}
	s.Home, s.Trial = m.Real(home), true
	s.ReadManaged = nil // The rows try the kernel, with grants of made-up files.
	s.Dir, s.Spares = s.Abs("~/project"), append(slices.Clone(m.Spares), s.Abs("~/bin/nd7-exec"))
	s.Env = slices.DeleteFunc(slices.Clone(m.Env), func(entry string) bool {
		return !strings.HasPrefix(entry, "ND7_") && !strings.HasPrefix(entry, "SHELL=")
	})
	s.Env = s.Env.With("HOME", s.Home).With("PATH", "/nonexistent").With("SSH_AUTH_SOCK", s.Abs("~/.ssh/agent"))
	if err := s.populate(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Fixture) populate() (err error) {
	for _, name := range files {
		name = filepath.Join(s.Home, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("made up\n"), 0o600))
	}
	for _, name := range secretSettings {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.Home, name), []byte(madeUpKey), 0o600))
	}
	err = errors.Join(err, os.WriteFile(s.Abs("~/project/script"), []byte("#!"+s.Shell()+"\n"), 0o700))
	for name, target := range links {
		err = errors.Join(err, os.Symlink(target, filepath.Join(s.Home, name)))
	}
	for _, name := range sockets {
		_, listenErr := s.listen("unix", filepath.Join(s.Home, name))
		err = errors.Join(err, listenErr)
	}
	for range 3 {
		address, listenErr := s.listen("tcp", "127.0.0.1:0")
		_, port, _ := net.SplitHostPort(address)
		s.ports, err = append(s.ports, port), errors.Join(err, listenErr)
	}
	if err := errors.Join(err, s.reservePort()); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(s.Abs(s.expand(agentDir, "")), 0o700), os.WriteFile(s.Abs("~/.claude.json"), []byte("{}\n"), 0o600))
}

// reservePort finds a port for a session to listen on. It lies below those that the kernel hands out by itself,
// and a UDP socket with the same number keeps another fixture from choosing it.
func (s *Fixture) reservePort() (err error) {
	const first, last = 21000, 22000
	for port := first; port < last; port++ {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		var claim, trial io.Closer
		claim, err = net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		trial, err = net.Listen("tcp", address)
		if err != nil {
			_ = claim.Close()
			continue
		}
		s.listeners = append(s.listeners, claim)
		s.ports = append(s.ports, strconv.Itoa(port))
		return trial.Close()
	}
	return err
}

func (s *Fixture) listen(network, address string) (string, error) {
	l, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	s.listeners = append(s.listeners, l)
	go probe.Greet(l)
	return l.Addr().String(), nil
}

// Close removes the fixture.
func (s *Fixture) Close() error {
	for _, l := range s.listeners {
		_ = l.Close()
	}
	return safefile.RemoveAll(s.Home)
}

func (s *Fixture) expand(text, temp string) string {
	return strings.NewReplacer("$port1", s.ports[0], "$port2", s.ports[1], "$port3", s.ports[2], "$free", s.ports[3], "$exit", s.Exit, "$self", s.Self, "$true", s.trueProgram, "$temp", temp,
		"$entry", claude.ProjectName(s.Dir), "$layer", s.LayerStore().Path(s.Dir, 1)).Replace(text)
}

// parseFlags returns what the flags of a case or a row ask for.
func (s *Fixture) parseFlags(flags string) (grants []grant.Grant, network policy.Network) {
	for pair := range slices.Chunk(strings.Fields(flags), 2) {
		if pair[0] == "--network" {
			network = policy.Network(pair[1])
			continue
		}
		grants = append(grants, grant.Grant{Kind: grant.Kind(strings.TrimPrefix(pair[0], "--")), Value: s.expand(pair[1], "")})
	}
	return grants, network
}

// Action returns what a row tries, in a session whose temporary directory is temp.
func (s *Fixture) Action(r Row, temp string) policy.Action {
	a, target := policy.Action{Op: r.Op}, s.expand(r.Target, temp)
	switch {
	case strings.HasPrefix(r.Target, "$temp"): // It is the session's own, whatever the name leads to outside.
		a.Path = filepath.Clean(target)
	case strings.HasPrefix(target, "/") || strings.HasPrefix(target, "~"):
		a.Path = s.Real(target)
	case r.Op == policy.OpLookup, r.Op == policy.OpRegister, r.Op == policy.OpDriver:
		a.Service = target
	case target != "":
		host, port, err := net.SplitHostPort(target)
		if err != nil {
			port = target
		}
		number, _ := strconv.ParseUint(port, 10, 16)
		a.Host, a.Port = host, uint16(number)
	}
	return a
}

// Grant returns a policy with a row's grants as its only live ones.
func (s *Fixture) Grant(p policy.Policy, flags string) (policy.Policy, error) {
	grants, _ := s.parseFlags(flags)
	layer := compile.Layer{Source: policy.FromAllow, Grants: grants}
	p.Grants = nil
	granted, _, err := compile.Grant(s.Machine, p, layer)
	if err != nil {
		return p, err
	}
	return granted.Policy, nil
}
