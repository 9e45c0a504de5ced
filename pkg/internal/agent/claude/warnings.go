package claude

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// withoutHooks is what a session loses with its hooks, however its commands are routed.
const withoutHooks = "nd7 will not approve or log commands, or explain refusals"

// checkSettings warns of the user's settings that clash with nd7's, and works out whether commands are routed.
func (i *invocation) checkSettings(l *agent.Launch) {
	blockers := i.sources.hookBlockers(i.Args, i.Env.Get)
	l.Routed = i.rewrite == hook.None || len(blockers) == 0
	if from := i.sources.managedEnv(shellVar); from != "" && i.rewrite == hook.None {
		l.Routed = false
		l.Warn("%s sets %s, so live grants will not reach the session, which is still confined: set claude.rewrite to quoted", from, shellVar)
	}
	switch {
	case len(blockers) == 0:
	case l.Routed:
		l.Warn("hooks are switched off by %s: the session is still confined and live grants reach its commands, but %s", blockers, withoutHooks)
	default:
		l.Warn("hooks are switched off by %s: the session is still confined, but live grants will not reach it, and %s", blockers, withoutHooks)
	}
	if i.rewrite != hook.None && len(blockers) == 0 {
		for _, cost := range i.rewriteCosts(l) {
			l.Warn("with claude.rewrite set to %s, %s; the default, none, has no such cost", i.rewrite, cost)
		}
	}
}

// rewriteCosts returns what this user loses when Claude Code sees a rewritten command.
func (i *invocation) rewriteCosts(l *agent.Launch) (costs []string) {
	flags := source{From: "--disallowedTools"}
	for _, list := range i.Args.Values("--disallowedTools", "--disallowed-tools") {
		flags.Permissions.Deny = append(flags.Permissions.Deny, strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	for _, s := range append(slices.Clone(i.sources), flags) {
		from := ui.Tilde(s.From, i.Home)
		if hasRule(s.Permissions.Deny, "Read") || hasRule(s.Permissions.Deny, "Edit") {
			costs = append(costs, fmt.Sprintf("the deny rules for Read and Edit in %s no longer apply to Bash", from))
		}
		if hasRule(slices.Concat(s.Permissions.Deny, s.Permissions.Ask), "Bash") {
			costs = append(costs, fmt.Sprintf("the deny and ask rules for Bash in %s no longer match", from))
		}
	}
	if i.Args.Has("--worktree", "-w") {
		costs = append(costs, "Claude Code refuses git commands in a --worktree session")
	}
	if l.Approves == nil {
		costs = append(costs, "while there is a live grant, every command needs permission")
	}
	return costs
}

// hasRule reports whether some permission rule is about a tool.
func hasRule(rules []string, tool string) bool {
	return slices.ContainsFunc(rules, func(rule string) bool { return rule == tool || strings.HasPrefix(rule, tool+"(") })
}
