package codex

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Codex takes its shell from the account's entry in the password database, so it
// cannot be given nd7's front end. Its commands are routed from the file that a
// shell reads before it runs its script.

const (
	bashVar = "BASH_ENV"
	zshVar  = "ZDOTDIR"
	// routedVar is set from the call of nd7-exec until the routed shell has started.
	routedVar = "ND7_ROUTED"
)

func (i invocation) route(s agent.Session, l *agent.Launch) error {
	nameRoots(s, l)
	l.Env = l.Env.Without(routedVar)
	settings := []string{
		// A background server would be shared with the user's unconfined Codex, and the binary is protected.
		"features.daemon_auto_start=false", "check_for_update_on_startup=false",
		// Codex gives these to the model's commands, and not to its hooks or its MCP servers.
		"shell_environment_policy.set." + bashVar + "=" + tomlString(i.routeBash(s, l)),
		"shell_environment_policy.set." + zshVar + "=" + tomlString(i.routeZsh(s, l)),
	}
	// A Mac's login shell puts the system's directories first on PATH, and so Apple's swift before nd7's.
	if i.System == policy.Darwin {
		settings = append(settings, "allow_login_shell=false")
	}
	if len(i.config.Environment.IncludeOnly) > 0 {
		l.Routed = false
		l.Warn("Codex's shell_environment_policy.include_only drops %s and %s unless it lists them, and live grants need them", bashVar, zshVar)
	}
	l.Hooked = i.hooksRun()
	trusted := i.movedTrust(s)
	if l.Hooked {
		hooks, own := hookSettings(shellword.Join(i.HookCommand(s)...))
		settings, trusted = append(settings, hooks...), append(trusted, own...)
	}
	if len(trusted) > 0 {
		settings = append(settings, "hooks.state={"+strings.Join(trusted, ",")+"}")
	}
	// The terminal interface would ask, and not go on, if it could not save the answer.
	if i.mayAskForTrust() && !slices.Contains(s.Copies, configName) {
		l.Warn("Codex opens this project as untrusted, without its .codex settings; to trust it, run codex here once outside nd7")
		settings = append(settings, "projects={"+tomlString(i.Inside(i.dir()))+`={trust_level="untrusted"}}`)
	}
	if i.Needs.Limits != nil {
		l.Line = l.Line.Without("-s", "--sandbox")
		settings = append(settings, sandboxOff...)
		if i.Args.Has("--worktree") {
			l.Warn("with --worktree, .git and the new worktree are writable, whatever Codex's own sandbox would allow")
		}
	}
	l.Line = withOverrides(l.Line, settings)
	return nil
}

// routeBash writes the file that hands the script of a `bash -c` to nd7-exec, and returns the value for bashVar.
func (i invocation) routeBash(s agent.Session, l *agent.Launch) string {
	own := s.Env.Get(bashVar)
	lines := []string{
		`if [ -n "${ND7_ROUTED-}" ]; then`,
		`  unset ND7_ROUTED ` + sig.TreeVariable + `; ` + agent.Restore(bashVar, own),
		`elif [ -n "${BASH_EXECUTION_STRING-}" ]; then`,
	}
	if filepath.Base(s.Shell) == "bash" {
		lines = append(lines, `  shopt -q login_shell || [ $# -gt 0 ] || `+i.exit(s)+` "$BASH_EXECUTION_STRING"`)
	}
	// The session's shell may be zsh, which must not run a script that is meant for bash.
	lines = append(lines,
		`  nd7_flags=-c; ! shopt -q login_shell || nd7_flags=-lc`,
		`  printf -v nd7_script '%q ' "$BASH" "$nd7_flags" "$BASH_EXECUTION_STRING" "$0" "$@"`,
		`  `+i.exit(s)+` "exec $nd7_script"`,
		`fi`)
	if own != "" {
		lines = append(lines, source(shellword.Quote(own)))
	}
	return l.AddFile("bash-env.sh", strings.Join(lines, "\n")+"\n")
}

// routeZsh is routeBash for a `zsh -c`, and for zshVar.
func (i invocation) routeZsh(s agent.Session, l *agent.Launch) string {
	return filepath.Dir(l.AddFile("zsh/.zshenv", strings.Join([]string{
		`if [ -z "${ND7_ROUTED-}" ] && [ -n "${ZSH_EXECUTION_STRING-}" ]; then`,
		`  nd7_flags=-c; [[ ! -o login ]] || nd7_flags=-lc`,
		`  nd7_words=("${ZSH_ARGZERO:-zsh}" "$nd7_flags" "$ZSH_EXECUTION_STRING")`,
		`  ` + i.exit(s) + ` "ND7_ROUTED=1 ZDOTDIR=${(qq)ZDOTDIR} exec ${(j: :)${(@qq)nd7_words}}"`,
		`fi`,
		`unset ND7_ROUTED ` + sig.TreeVariable + `; ` + agent.Restore(zshVar, s.Env.Get(zshVar)),
		source(`"${ZDOTDIR:-$HOME}/.zshenv"`),
	}, "\n")+"\n"))
}

// exit returns the call of nd7-exec, without the script. On Linux, Codex's own sandbox has a PID
// namespace, so that stopping a command ends its jobs in every process group. The call asks for the same.
func (i invocation) exit(s agent.Session) string {
	call := routedVar + "=1 exec " + shellword.Quote(s.Exit) + " -c"
	if i.Needs.Limits == nil {
		return call
	}
	return sig.TreeVariable + "=1 " + call
}

// source returns the command that runs a file if it is there. The argument is a word of the shell's.
func source(word string) string { return "if [ -r " + word + " ]; then . " + word + "; fi" }
