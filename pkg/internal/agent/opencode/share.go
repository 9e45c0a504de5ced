package opencode

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// OpenCode keeps the conversations of all projects in one database, which nd7 cannot divide.
// So its two directories are replaced by the project's own, with links to the user's logins.

const (
	dataVar  = "XDG_DATA_HOME"
	stateVar = "XDG_STATE_HOME"
)

var logins = []string{authName, "mcp-auth.json"}

func divide(h agent.Host, p agent.Project, f *agent.Files) {
	data := filepath.Join(p.Store, "data")
	f.UsesStore = true
	f.Apart = environ.Env{dataVar + "=" + data, stateVar + "=" + filepath.Join(p.Store, "state")}
	f.Contents.DataFiles = logins
	note := ui.Notef("OpenCode has one database for all projects, so sessions here have their own, without the conversations from outside; to resume one of theirs outside, or to share yours")
	outside := "OPENCODE_DB=" + shellword.Join(filepath.Join(data, "opencode", "opencode.db")) + " command opencode --continue"
	f.Notes = append(f.Notes, note.Hint(outside, shellword.Join("nd7", "run", "--write", h.Resolve(f.Dir), "opencode")))
}

// fillStore prepares the project's directories, if the session has been sent there. It returns the user's values of the variables that did so.
func (i invocation) fillStore(s agent.Session) (own map[string]string, err error) {
	own = map[string]string{}
	if s.Env.Get(dataVar) == i.Env.Get(dataVar) {
		return own, nil
	}
	own[dataVar], own[stateVar] = i.Env.Get(dataVar), i.Env.Get(stateVar)
	data, err := safefile.MakeRealDir(filepath.Join(s.Env.Get(dataVar), "opencode"))
	if err != nil {
		return nil, err
	}
	defer data.Close()
	if err := os.MkdirAll(i.Files.Dir, 0o700); err != nil {
		return nil, err
	}
	for _, name := range logins {
		// A file has to exist to be granted.
		if err := safefile.Create(i.Files.In(name), "{}\n"); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		_ = data.Remove(name) // It may lead to another data directory.
		if err := unix.Symlinkat(i.Resolve(i.Files.In(name)), int(data), name); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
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
