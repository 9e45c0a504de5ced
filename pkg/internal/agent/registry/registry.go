// Package registry lists the agents that nd7 knows.
package registry

import (
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/agent/codex"
	"github.com/nd7-dev/nd7/pkg/internal/agent/copilot"
	"github.com/nd7-dev/nd7/pkg/internal/agent/gemini"
	"github.com/nd7-dev/nd7/pkg/internal/agent/opencode"
)

// All is every agent.
var All = []*agent.Spec{claude.Spec, codex.Spec, gemini.Spec, opencode.Spec, copilot.Spec}

// Default returns the agent whose state a session can write when its program is
// no known agent, since that program may be a wrapper that starts this one.
func Default() *agent.Spec { return All[0] }

// Detect returns the agent that a program is, as typed and as resolved, or nil.
func Detect(typed, resolved string) *agent.Spec {
	for _, a := range All {
		if a.Is(typed, resolved) {
			return a
		}
	}
	return nil
}

// Named returns the agent with a name, or nil.
func Named(name string) *agent.Spec {
	for _, a := range All {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// Names returns the name of every agent.
func Names() (names []string) {
	for _, a := range All {
		names = append(names, a.Name)
	}
	return names
}
