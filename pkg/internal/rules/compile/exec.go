package compile

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/interpreter"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var errNoAllowlist = errors.New("the session has no exec allowlist, so every program can run already; `nd7 learn` helps to make one")

// Program returns where a program's name leads on PATH. Any other name is returned as it is.
func (m Machine) Program(name string) string {
	for _, dir := range filepath.SplitList(m.Env.Get("PATH")) {
		if strings.Contains(name, "/") || !filepath.IsAbs(dir) {
			continue
		}
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return found
		}
	}
	return name
}

// Essentials returns the programs that a session cannot work without, which
// every allowlist holds: nd7's own, the shell, and the session's program.
func (m Machine) Essentials(o Options) (programs []string) {
	names := []string{m.Self, m.Exit, m.Shell(), o.Program}
	if m.System == policy.Darwin {
		names = append(names, darwinShell)
	}
	if o.Agent != nil {
		names = append(names, o.Agent.Spec.Programs...)
	}
	for i := 0; i < len(names); i++ {
		name := m.Program(names[i])
		if !filepath.IsAbs(name) || slices.Contains(programs, m.Real(name)) {
			continue
		}
		programs = append(programs, m.Real(name))
		names = slices.Concat(names, m.Helpers(m.Real(name)), m.BehindShim(m.Real(name)))
	}
	return programs
}

func readInterpreter(program string) interpreter.Info {
	f, err := safefile.Open(program)
	if err != nil {
		return interpreter.Info{}
	}
	defer f.Close()
	return interpreter.Read(f)
}

// IsScript reports whether a program begins with #!.
func IsScript(program string) bool { return readInterpreter(program).Script }

// Helpers returns the programs that must run for this one to, as it names them.
func (m Machine) Helpers(program string) []string {
	by := readInterpreter(program)
	switch command := slices.IndexFunc(by.Args, func(arg string) bool { return arg[0] != '-' && !strings.Contains(arg, "=") }); {
	case m.System == policy.Darwin && program == "/bin/sh": // It only starts another shell.
		return []string{"/bin/bash"}
	case filepath.Base(by.Path) == "env" && command >= 0:
		return []string{by.Path, m.Program(by.Args[command])}
	case by.Path != "":
		return []string{by.Path}
	}
	return nil
}

// allowlist completes an exec allowlist, if any layer has begun one. An empty list begins one too.
func (b *builder) allowlist() {
	b.Policy.LimitExec = slices.ContainsFunc(b.options.Layers, func(l Layer) bool { return l.LimitExec || len(l.values(grant.Exec)) > 0 })
	if !b.Policy.LimitExec {
		return
	}
	listed := slices.Clone(b.Policy.Rules)
	for _, program := range b.Essentials(b.options) {
		if policy.CheckPath(program) == nil {
			b.add(core(policy.Exec, program))
		}
	}
	b.checkScripts(listed)
}

// checkScripts warns of a listed program whose interpreter is not listed. That
// is never added unasked, since it can run anything.
func (b *builder) checkScripts(rules []policy.Rule) {
	for _, r := range rules {
		if r.Kind != policy.Exec {
			continue
		}
		var flags []string
		for _, name := range b.Helpers(r.Path) {
			name = b.Real(name)
			if !b.Policy.Decide(policy.Command, policy.Action{Op: policy.OpExec, Path: name}).Allowed {
				flags = append(flags, "--exec", name)
			}
		}
		if len(flags) > 0 {
			b.Warnings = append(b.Warnings, ui.Notef("%s cannot run without its interpreter; add", r.Path).Hint(shellword.Join(flags...)))
		}
	}
}
