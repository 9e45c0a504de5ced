package supervisor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// claudeCode is how Claude Code is being started.
type claudeCode struct {
	args    claude.Args
	sources claude.Sources
}

func (r *run) readClaude() error {
	args, err := claude.ParseArgs(r.Args[1:])
	r.claude = &claudeCode{args, r.Machine.Claude().Load(r.Machine.Dir, args.Settings)}
	r.Options.Policy.Claude = new(r.claude.sources.Trusted())
	return err
}

// hookClaude gives Claude Code the hook, and warns of settings that clash with it.
func (r *run) hookClaude(shared sharedDir) error {
	m, args, sources := r.Machine, r.claude.args, r.claude.sources
	command := []string{m.Self, "hook", "--exit", m.Exit, "--rewrite", string(r.Rewrite), "--desk", filepath.Join(shared.inside, denial.SocketName)}
	if r.Prompts {
		command = append(command, "--prompts")
	}
	settings, err := hook.Settings(args.Settings, command, denial.Subscriptions)
	if err != nil {
		return fmt.Errorf("cannot add the hook to claude's --settings: %w", err)
	}
	value := string(settings)
	if args.FromFile {
		const name = "settings.json"
		if err := safefile.Write(filepath.Join(shared.outside, name), settings, 0o600); err != nil {
			return err
		}
		value = filepath.Join(shared.inside, name)
	}
	r.program.args = slices.Concat(r.Args[:1], []string{"--settings", value}, args.Rest)
	// The line inherits nothing that would make it think it had already routed.
	r.Env = r.Env.With("CLAUDE_CODE_SHELL", r.record.Shell).Without("ND7_ROUTED")

	if blockers := sources.HookBlockers(args.Rest, m.Env.Get); len(blockers) > 0 {
		r.Warnings = append(r.Warnings, ui.Notef("hooks are switched off by %s: the session is still confined, but live grants will not reach it", strings.Join(blockers, " and ")))
	}
	if from, on := sources.Sandboxed(); on {
		r.Warnings = append(r.Warnings, ui.Notef("Claude Code's own sandbox, on in %s, is off for this session: it cannot run inside nd7's", ui.Tilde(from, m.Home)))
	}
	if from, has := sources.BashRules(); has && r.Rewrite == hook.Quoted {
		r.Warnings = append(r.Warnings, ui.Notef("with claude.rewrite set to quoted, the deny and ask rules for Bash in %s no longer match", ui.Tilde(from, m.Home)))
	}
	return nil
}
