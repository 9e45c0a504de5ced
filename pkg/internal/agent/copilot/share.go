package copilot

import (
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// divide gives a session its project's conversations. Each has to be opened to tell its project, so they are searched only for a command line that resumes.
func divide(h agent.Host, p agent.Project, f *agent.Files) {
	dir := h.Resolve(f.In(sessionsName))
	conversations := agent.Part{
		Name: sessionsName, Precious: []string{"events.jsonl"},
		Wanted: func(_, conversation string) []string {
			switch {
			case conversation != "":
				return nil
			case len(p.Named()) == 0 && p.Args.Has("-r", "--resume", "--continue"):
				return agent.Matches(dir, "*")
			}
			return p.Named()
		},
		Owns: func(entry string, exists bool) bool {
			return agent.UUID(entry) != "" && (!exists || p.Has(workspaceDir(filepath.Join(dir, entry))))
		},
	}
	c := &f.Contents
	c.Parts = []agent.Part{conversations, agent.Logs("logs")}
	c.Common = []string{"instructions", "*.md"}
	for i := range c.Copies {
		if c.Copies[i].Name == approvalsName {
			c.Copies[i].Split = filesync.SplitJSON(p.Has)
		}
	}
}

// workspaceDir returns the directory that a conversation works in, or "".
func workspaceDir(conversation string) string {
	const maxSize = 1 << 20
	text, _ := safefile.Read(filepath.Join(conversation, "workspace.yaml"), maxSize)
	var workspace struct{ Cwd string }
	_ = yaml.Unmarshal(text, &workspace) // Another file is no project's.
	return workspace.Cwd
}
