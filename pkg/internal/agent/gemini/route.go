package gemini

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

const (
	// shellToolVar is set for the commands of the shell tool, and not for hooks or MCP servers.
	shellToolVar = "GEMINI_CLI_IN_SHELL"
	trustVar     = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
	trustName    = "trustedFolders.json"
)

type invocation struct{ *agent.Invocation }

func (i invocation) route(s agent.Session, l *agent.Launch) error {
	l.Unwrap = unwrap
	i.markEntry(l)
	l.WatchesKeys = i.Args.Has("-p", "--prompt")
	// It finds bash on PATH, and runs its hooks with it too.
	l.PutOnPath(l.AddFrontEnd(agent.FrontEnd{Prelude: []string{agent.LeavePath}, Unless: `[ -z "${` + shellToolVar + `-}" ]`}))
	l.AddProcessTools()
	// Needs.Shell has changed SHELL, which the user's programs read too.
	l.Env = l.Env.Without(shellToolVar, "SHELL").With(sandboxVar, "false")
	if own := i.Env.Get("SHELL"); own != "" {
		l.Env = l.Env.With("SHELL", own)
	}
	// It exits if it cannot save the answer to its question about a new folder.
	if copied := slices.Contains(s.Copies, trustName) && i.Env.Get(trustVar) == ""; !copied && !i.trustDecided() {
		l.Env = l.Env.With(trustVar, filepath.Join(s.Temp, "gemini-"+trustName))
	}
	return nil
}

// trustDecided is false if the user's file is known to have no rule for the working directory.
func (i invocation) trustDecided() bool {
	data, err := agent.ReadSettings(i.Abs(cmp.Or(i.Env.Get(trustVar), i.Files.In(trustName))))
	var rules map[string]string
	if json.Unmarshal(data, &rules) != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	for folder, level := range rules {
		if level == "TRUST_PARENT" {
			folder = filepath.Dir(folder)
		}
		if i.System.Within(i.Inside(i.Dir), i.Inside(folder)) {
			return true
		}
	}
	return false
}

// wrapper matches the script that Gemini CLI puts around a command. nd7 may have only the start of a long one.
var wrapper = lazy.Regexp(`(?s)^shopt -u [a-z ]+; (?:_bgpids_file=[^\n]*\n\(\n *trap [^\n]*\n)?(.*?)(?:\n\)\n__code=\$\?\nexit \$__code)?$`)

func unwrap(script string) string {
	if m := wrapper().FindStringSubmatch(script); m != nil {
		return m[1]
	}
	return script
}
