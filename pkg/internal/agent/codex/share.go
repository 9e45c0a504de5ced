package codex

import (
	"bufio"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// divide gives a session its project's transcripts.
func divide(h agent.Host, p agent.Project, f *agent.Files) {
	c := &f.Contents
	c.Parts = []agent.Part{
		rollouts(p, h.Resolve(f.In("sessions")), "sessions", "*/*/*/", "resume", "fork", "archive", "delete"),
		rollouts(p, h.Resolve(f.In("archived_sessions")), "archived_sessions", "", "unarchive"),
		agent.Logs("log"),
	}
	if slices.Contains([]string{"resume", "fork"}, subcommand(p)) {
		c.Parts[0].Precious = []string{"."}
	}
	c.Common = []string{"themes", "*.toml", "*.md"}
	for i, copied := range c.Copies {
		if slices.Contains(histories, copied.Name) { // Their lines do not say which project they are from.
			c.Copies[i].Real = filepath.Join(p.Store, copied.Name)
		}
	}
}

func subcommand(p agent.Project) string { return p.Args[execAt(p.Args)+1:].Operand() }

// forLinks leaves the directory where it is if the login depends on its path, as the name of a keychain's item does.
func forLinks(h agent.Host, f *agent.Files) {
	c, _ := loadConfig(f.Dir, nil) // The start has reported a config that cannot be read.
	if h.System != policy.Darwin || !c.loginInKeychain() {
		return
	}
	warning := ui.Notef("the session can read and change the conversations of all your projects in %s, and no change there is held, because Codex's login is in the keychain; to keep them apart, sign in again with this in its config.toml", ui.Tilde(f.Dir, h.Home)).
		Hint(`cli_auth_credentials_store = "file"`)
	f.Shared = &warning
}

// rollouts returns the Part for a directory of transcripts, which lie below some pattern.
// Only a transcript's first line tells its project, so they are searched only for the subcommands that need them.
func rollouts(p agent.Project, dir, name, below string, subcommands ...string) agent.Part {
	pattern := below + "rollout-*"
	return agent.Part{
		Name: name, Depth: len(below) / len("*/"),
		Wanted: func(_, conversation string) []string {
			if conversation != "" || !slices.Contains(subcommands, subcommand(p)) {
				return nil
			}
			if named := p.Named(); len(named) == 1 {
				return agent.Matches(dir, pattern+named[0]+".jsonl")
			}
			return agent.Matches(dir, pattern+".jsonl")
		},
		Owns: func(entry string, exists bool) bool {
			matches, _ := filepath.Match(pattern, entry) // The pattern is valid.
			return matches && (!exists || p.Has(startDir(filepath.Join(dir, entry))))
		},
	}
}

// startDir returns the directory in which a conversation began, or "".
func startDir(transcript string) string {
	file, err := safefile.Open(transcript)
	if err != nil {
		return ""
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, agent.MaxFileSize)
	lines.Scan()
	var first struct{ Payload turn }
	_ = json.Unmarshal(lines.Bytes(), &first) // Another file is no project's.
	return first.Payload.Dir
}
