// Package gemini is nd7's knowledge of Google's Gemini CLI.
package gemini

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

const (
	// homeVar names the directory that holds .gemini.
	homeVar       = "GEMINI_CLI_HOME"
	baseURLVar    = "GOOGLE_GEMINI_BASE_URL"
	testedVersion = "0.72.0"
)

// Agent is Gemini CLI.
type Agent struct{}

var info = agent.Info{
	Name:            "gemini",
	Title:           "Gemini CLI",
	Programs:        []string{"/bin/sh", "bash", "pgrep"},
	APIHosts:        []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
	BaseURLVariable: baseURLVar,
	// This serves its telemetry.
	OptionalHosts: []string{"play.googleapis.com"},
	TempPrefix:    "gemini-",
}

// Info implements [agent.Agent].
func (Agent) Info() agent.Info { return info }

// Detect implements [agent.Agent].
func (Agent) Detect(typed, resolved string) bool {
	return filepath.Base(typed) == info.Name || strings.HasSuffix(resolved, "/@google/gemini-cli/bundle/gemini.js")
}

func directory(h agent.Host) string {
	if home := h.Env.Get(homeVar); home != "" {
		return filepath.Join(h.Abs(home), ".gemini")
	}
	return filepath.Join(h.Home, ".gemini")
}

// Files implements [agent.Agent]. The directory is shared, since Gemini CLI replaces the files at its top by renaming.
func (Agent) Files(h agent.Host) agent.Files {
	dir := directory(h)
	files := agent.Files{Dir: dir, DirVariable: homeVar, Dirs: []string{dir, "~/.gemini"}}
	return files
}

// AnswerHook implements [agent.Agent]. Gemini CLI takes hooks only from the user's own files and from root's, so nd7 adds none.
func (Agent) AnswerHook(io.Reader, io.Writer, agent.HookOptions) {}

// Checks implements [agent.Agent].
func (Agent) Checks(h agent.Host, tools agent.Tools) []agent.Check {
	return []agent.Check{agent.CheckVersion(h, tools, info, testedVersion, "npm install -g @google/gemini-cli")}
}
