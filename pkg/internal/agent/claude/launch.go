package claude

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// invocation is one start of Claude Code.
type invocation struct {
	host    agent.Host
	paths   paths
	program string
	args    arguments
	sources sources
	rewrite hook.Form
	prompts bool
	plugins pluginSearch
	began   time.Time
	// sandbox is nil if Claude Code would run without its own.
	sandbox *agent.Limits
}

// Prepare implements [agent.Agent].
func (Agent) Prepare(h agent.Host, command []string, settings agent.Settings) (agent.Invocation, error) {
	args, err := parseArgs(command[1:])
	if err == nil {
		err = cmp.Or(refuseBackground(args.Rest), refuseUpdate(args.Rest))
	}
	if err != nil {
		return nil, err
	}
	i := &invocation{host: h, paths: locate(h), program: command[0], args: args, rewrite: hook.Form(settings["rewrite"]), prompts: settings["prompts"] == "true", began: time.Now()}
	i.sources = i.loadSettings()
	i.sandbox = i.limits()
	i.plugins.found = map[string]string{}
	return i, nil
}

func (i *invocation) loadSettings() sources {
	return i.paths.load(i.host.Dir, i.args.Settings).selected(i.args.Rest)
}

func (*invocation) Agent() agent.Agent { return Agent{} }

func (i *invocation) Launch(s agent.Session) (agent.Launch, error) {
	l := agent.Launch{Env: s.Env, Hooked: true}
	mark := marker(filepath.Join(sessionTemp(s), ".nd7-"+strings.ToLower(rand.Text()[:8])))
	shell, err := i.shell(s, &l, mark)
	if err != nil {
		return agent.Launch{}, err
	}
	if err := s.AddProcessTools(&l); err != nil {
		return agent.Launch{}, err
	}
	variables := map[string]string{shellVar: shell}
	i.moveTempDir(s, &l, variables)
	settings, err := i.settingsFlag(s, variables, mark)
	if err != nil {
		return agent.Launch{}, err
	}
	l.Args = slices.Concat([]string{i.program, "--settings", settings}, i.args.Rest)
	l.Restart = i.restarter(settings)
	for name, value := range variables {
		l.Env = l.Env.With(name, value)
	}
	l.Env = l.Env.With(noBackgroundVar, "1")
	i.aliasState(s, &l)
	i.setApproval(s, &l)
	i.checkSettings(&l)
	return l, nil
}

// settingsFlag returns the user's --settings with nd7's hook and variables added.
func (i *invocation) settingsFlag(s agent.Session, variables map[string]string, mark marker) (string, error) {
	command := []string{s.Self, "hook", "--exit", s.Exit, "--rewrite", string(i.rewrite), "--desk", filepath.Join(s.Shared.Inside, agent.HookSocket)}
	if i.rewrite == hook.None {
		command = append(command, "--marker", string(mark))
	}
	settings, err := hook.Settings(i.args.Settings, command, subscriptions)
	if err == nil {
		settings, err = withEnv(settings, variables)
	}
	if err == nil {
		settings, err = withoutBackground(settings)
	}
	if err != nil {
		return "", fmt.Errorf("cannot add the hook to claude's --settings: %w", err)
	}
	if !i.args.FromFile {
		return string(settings), nil
	}
	const name = "settings.json"
	return filepath.Join(s.Shared.Inside, name), safefile.Write(filepath.Join(s.Shared.Outside, name), settings, 0o600)
}

// aliasState lets Claude Code save ~/.claude.json. It saves by way of a file
// beside it, and in a read-only home directory gives up in silence. So
// CLAUDE_CONFIG_DIR sends it into ~/.claude, to the session's private copy. If
// that directory is not private, the real file is mounted there: the rename then
// fails with EBUSY, and it writes in place.
func (i *invocation) aliasState(s agent.Session, l *agent.Launch) {
	state := i.host.Resolve(i.paths.state)
	if i.paths.moved || !backend.For(s.Policy).Mounts || s.Policy.Access(policy.Floor, state) != policy.Writable {
		return
	}
	alias := filepath.Join(i.host.Resolve(i.paths.dir), stateName)
	if s.Policy.Access(policy.Floor, alias) == policy.Own {
		l.Env = l.Env.With(configDirVar, i.paths.dir)
		return
	}
	if err := cmp.Or(createState(state), createState(alias)); err != nil {
		l.Warnings = append(l.Warnings, ui.Notef("Claude Code will not be able to save its state: %v", err))
		return
	}
	l.Env = l.Env.With(configDirVar, i.paths.dir)
	l.Aliases = map[string]string{alias: state}
}

// createState makes an empty state file, unless something has that name.
func createState(name string) error {
	if err := safefile.Create(name, "{}\n"); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
