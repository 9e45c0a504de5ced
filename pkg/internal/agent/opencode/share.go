package opencode

import (
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// OpenCode keeps the conversations of all projects in one database, which nd7 cannot divide, and runs git in its
// snapshots. So all its data but the logins is the project's own, also where a session may see the other projects.

const (
	dataVar      = "XDG_DATA_HOME"
	stateVar     = "XDG_STATE_HOME"
	databaseName = "opencode.db"
)

func keep(h agent.Host, store string, f *agent.Files) {
	data := filepath.Join(store, "data", "opencode")
	f.Apart = environ.Env{stateVar + "=" + filepath.Join(store, "state")}
	// SQLite keeps its other files beside the symlink's target.
	f.Contents.InStore = map[string]string{databaseName: filepath.Join(data, databaseName)}
	for _, name := range []string{"snapshot", "storage", "tool-output", "plans", "worktree", "repos", "log"} {
		f.Contents.InStore[name] = filepath.Join(data, name) + "/"
	}
	note := ui.Notef("OpenCode has one database for all projects, so sessions here have their own, without the conversations from outside; to resume one of theirs outside, or to share yours")
	outside := "OPENCODE_DB=" + shellword.Join(filepath.Join(data, databaseName)) + " command opencode --continue"
	f.Notes = append(f.Notes, note.Hint(outside, shellword.Join("nd7", "run", "--write", h.Resolve(f.Dir), "opencode")))
}

// fillStore prepares the project's state directory, if the session has been sent there. It returns the user's values of the variables that moved a directory.
func (i invocation) fillStore(s agent.Session) (own map[string]string, err error) {
	own = map[string]string{}
	for _, name := range []string{dataVar, stateVar} {
		if s.Env.Get(name) != i.Env.Get(name) {
			own[name] = i.Env.Get(name)
		}
	}
	if _, sent := own[stateVar]; !sent {
		return own, nil
	}
	state, err := safefile.MakeRealDir(filepath.Join(s.Env.Get(stateVar), "opencode"))
	if err != nil {
		return nil, err
	}
	defer state.Close()
	// The project begins with the user's choice of model and theme.
	for _, name := range []string{"model.json", "kv.json"} {
		if choices, err := safefile.Read(filepath.Join(i.Files.MoreDirs[0], name), agent.MaxFileSize); err == nil {
			_ = state.CreateWith(name, choices) // It has its own by now, or does without.
		}
	}
	return own, nil
}
