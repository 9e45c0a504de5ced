package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/series"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/vault"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// compilePolicy checks everything that it can before the session exists.
func (r *run) compilePolicy() (err error) {
	m := r.Host.Machine
	if m.Exit != compile.NoExit {
		if err := install.Check(m.Exit, m.System); err != nil {
			return err
		}
	}
	r.Policy.Program = r.program.Path
	r.Policy.Agent = r.program.agent
	r.Policy.TakeLayer = r.takeLayer
	r.plan, err = compile.Build(m, r.Policy)
	if err != nil {
		return err
	}
	r.report.Warnings = slices.Concat(r.plan.Warnings, r.report.Warnings)
	r.report.Note(r.plan.Notes...)
	r.program.Env = r.plan.Env
	r.program.inPlaceOfWithheld = r.plan.InPlaceOfWithheld
	if r.Built != nil {
		r.Built(r.plan)
	}
	// A symlink that lies in the real /tmp is not there inside.
	if r.plan.Policy.Access(policy.Floor, filepath.Clean(r.program.Path)) == policy.Own {
		r.program.Path = m.Real(r.program.Path)
	}
	return nil
}

func (r *run) beginSession() (err error) {
	if err := install.CheckOwner(r.Host.StateDir()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !r.Host.Trial {
		if err := r.Host.Store.Sweep(); err != nil {
			r.report.Warn(ui.Notef("cannot remove what a killed session left: %v", err))
		}
	}
	record := &session.Record{Began: time.Now(), Program: r.Args, Name: r.name(), Shell: r.Host.Shell(), Withheld: r.plan.Withheld, Kept: r.plan.Kept, ServesSecrets: true, Limits: r.Limits, Policy: r.plan.Policy}
	if r.plan.Scratch != "" {
		// This fails if someone else has the name.
		if err := os.Mkdir(r.plan.Scratch, 0o700); err != nil {
			return fmt.Errorf("cannot make the session's temporary directory: %w", err)
		}
	}
	record.Scratch, record.MoreScratch = r.plan.Scratch, r.plan.MoreScratch
	r.session, err = control.Begin(r.Host, record)
	if err != nil {
		_ = os.Remove(record.Scratch) // It is empty, if there is one.
		return err
	}
	r.atEnd(func() {
		if err := r.session.End(); err != nil {
			r.report.Printf("cannot remove the session's directory: %v", err)
		}
	})
	r.program.started = record
	r.report.Warn(compile.MakeDirectories(record.Policy.Rules)...)
	r.report.Warn(r.session.Backend.Warnings()...)
	if !r.Host.Trial && onFor(r.Undo, r.program.agent != nil) {
		r.checkpoints = series.New(r.session, r.report, r.UndoLimits, r.Quiet)
	}
	r.shared.Outside, r.shared.Inside, err = box.MakeShared(r.Host.Store, record)
	return err
}

// name returns the session's: the one that was given, or else its workspace's or its linked worktree's. It may have none.
func (r *run) name() string {
	p := &r.plan.Policy
	root := r.Host.RepositoryRoot(p.Project)
	switch {
	case r.Name != "":
		return r.Name
	case p.Workspace != nil:
		return p.Workspace.Name
	case root != "" && git.IsLinked(git.Pointer(filepath.Join(root, git.DotGit))) && session.CheckName(filepath.Base(root)) == nil:
		return filepath.Base(root)
	}
	return ""
}

// onFor returns a setting, or its default if it is not given.
func onFor(setting *bool, byDefault bool) bool {
	if setting == nil {
		return byDefault
	}
	return *setting
}

func (r *run) openGuard() error {
	r.guard = guard.New(r.session, r.report, r.loop, r.plan, r.shared, r.checkpoints.UndoPrune)
	r.atEnd(r.guard.Close)
	if err := r.guard.Prepare(r.plan); err != nil {
		return err
	}
	if err := r.guard.AskEarlier(r.dialog); err != nil {
		return err
	}
	redacted, env, err := vault.Redact(r.session, r.report, r.plan, r.shared)
	if err != nil {
		return err
	}
	r.program.Env = r.guard.Environment(env)
	r.redacted = redacted
	return nil
}

func (r *run) openBox() (err error) {
	launch := r.program.launch
	c := box.Config{
		Early: r.early, Store: r.Host.Store, Record: r.program.started, Self: r.Host.Self, Files: r.Files, Terminal: r.console.terminal(), SharesProcess: r.Host.Trial,
		Aliases: launch.Aliases, HomeDirs: r.Host.HomeDirs(), OnBoundary: r.guard.OnBoundary, OnProgress: r.onCommand,
		OnMoved: func(moves []policy.Move) {
			if err := r.session.SetMoves(moves); err != nil {
				_ = r.report.Logged(fmt.Sprintf("a hidden file that was moved stays hidden, but the record does not say so: %v", err))
			}
		},
		OnExec: func(chain []string) {
			for i, program := range chain {
				chain[i] = r.Host.Workspace.InCopy(program)
			}
			r.recorder.Started(slices.DeleteFunc(chain, func(program string) bool { return slices.Contains(launch.Programs, program) })...)
		},
	}
	r.box, err = box.Open(c)
	if _, ok := errors.AsType[box.NoNamespacesError](err); ok {
		reduced := shellword.Join(slices.Concat([]string{"nd7", "run", "--reduced"}, r.Flags, r.Args)...)
		return ui.Notef("%v; either allow them, or run with weaker isolation", err).Hint(r.Host.Installed.NamespacesCommand(err), reduced)
	}
	if err == nil {
		r.atEnd(r.box.Close)
		r.work = &work{box: r.box, isAgent: r.program.agent != nil}
		r.journal.Brokered = launch.Routed && !r.session.Backend.Profiles
	}
	return err
}

// openVault reads the secrets that the session starts with, and puts their placeholders in its environment.
func (r *run) openVault() error {
	p := &r.plan.Policy
	secrets := secret.Logins{}
	for _, name := range secret.Names(p.Rules) {
		logins, err := config.ReadSecret(r.Host.Machine, p, name, false)
		if err != nil && r.fromProjectFile(name) {
			return fmt.Errorf("%s asks for a secret: %w", config.ProjectFileName, err)
		}
		if err != nil {
			return err
		}
		secrets[name] = logins
	}
	r.report.Warn(secret.RevealingPresets(p)...)
	r.vault = vault.New(r.session, r.network.proxy, r.shared, r.plan.Redactor())
	r.atEnd(r.vault.Close)
	base, added, err := r.vault.Open(secrets, r.program.Env)
	if err == nil {
		err = r.redacted.Start(r.vault, r.loop)
	}
	if err != nil || len(added) == 0 {
		return err
	}
	r.program.Env = base.WithAll(added)
	r.plan.Withheld = slices.DeleteFunc(slices.Clone(r.plan.Withheld), func(name string) bool { return added.Get(name) != "" })
	return r.session.Amend(func(record *session.Record) { record.Withheld = r.plan.Withheld })
}

func (r *run) fromProjectFile(name string) bool {
	return slices.ContainsFunc(r.Policy.Layers, func(l compile.Layer) bool {
		return l.Source == policy.FromProjectFile && slices.Contains(grant.Values(l.Grants, grant.Secret), name)
	})
}
