package opencode

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// xdgDir returns OpenCode's directory in one of the XDG directories.
func xdgDir(h agent.Host, variable, usual string) string {
	if base := h.Env.Get(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "opencode")
	}
	return filepath.Join(h.Home, usual, "opencode")
}

// state leaves a data directory that is not divided shared, because SQLite creates and
// removes files beside the database, and every session must see the same ones.
func state(h agent.Host, f *agent.Files) {
	f.Dir = xdgDir(h, dataVar, ".local/share")
	f.MoreDirs = []string{xdgDir(h, stateVar, ".local/state")}
	f.Divide = func(p agent.Project, f *agent.Files) { divide(h, p, f) }
	auth, snapshots := f.In(authName), f.In("snapshot")
	f.Watched = []agent.WatchedPart{
		{Name: "the servers in " + auth + " that supply config", Read: func() string { return configServers(auth) }},
		{Name: "the git config and hooks in " + snapshots, Read: func() string { return snapshotSettings(snapshots) }},
	}
}

const authName = "auth.json"

// readLogins returns the entries of that file, by provider.
func readLogins(file string) (logins map[string]struct{ Type string }) {
	agent.LoadJSON(file, &logins)
	return logins
}

// configServers returns the servers from which OpenCode fetches config at each start, plugins included.
func configServers(file string) string {
	var servers []string
	for server, l := range readLogins(file) {
		if l.Type == "wellknown" {
			servers = append(servers, server)
		}
	}
	slices.Sort(servers)
	return strings.Join(servers, "\n")
}

// usualSetting matches the lines that git and OpenCode write in a snapshot's config. None names a program.
var usualSetting = lazy.Regexp(`(?i)^\s*(\[(core|feature|index|extensions)\]|fsmonitor = false|worktree = [^\\]*|` +
	`(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|autocrlf|longpaths|symlinks|` +
	`untrackedcache|manyfiles|version|threads|objectformat|refstorage) = \w+)?\s*$`)

// snapshotSettings returns what could make git run a program in the repositories
// where OpenCode keeps its snapshots. A repository that OpenCode has made adds nothing.
func snapshotSettings(dir string) string {
	const maxSize = 4 << 20
	var found strings.Builder
	for _, pattern := range []string{"*/*/config", "*/*/commondir", "*/*/hooks/*"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are valid.
		for _, name := range names {
			if strings.HasSuffix(name, ".sample") {
				continue
			}
			text, err := safefile.ReadLinked(filepath.Join(dir, name), maxSize)
			if err != nil { // It is too large to read, or is no regular file.
				fmt.Fprintln(&found, name)
			}
			for line := range strings.Lines(string(text)) {
				if !usualSetting().MatchString(line) {
					fmt.Fprintf(&found, "%s: %q\n", name, line)
				}
			}
		}
	}
	return found.String()
}
