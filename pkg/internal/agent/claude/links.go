package claude

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Where it cannot be mounted, a session's own directory is at another path, with links to the user's entries. Claude Code uses
// some files without asking only if no link is on the way, and others only at their usual path. This file makes up for that.

// Each of these takes the place of configDirVar for a part of the directory.
const (
	// loginDirVar is for the login's file, its locks and the name of its keychain item. It counts even when empty.
	loginDirVar = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
	// pluginDirVar is for the plugins, whose recorded paths must lie in it.
	pluginDirVar = "CLAUDE_CODE_PLUGIN_CACHE_DIR"
	memoryDirVar = "CLAUDE_CODE_REMOTE_MEMORY_DIR"
)

// forLinks adapts the files to a directory with links.
func forLinks(h agent.Host, f *agent.Files) {
	f.Moved = environ.Env{pluginDirVar + "=" + f.In("plugins"), memoryDirVar + "=" + f.Dir}
	c := &f.Contents
	c.Parts = []agent.Part{agent.Whole(plansName)}
	addHistory(f)
	if h.System != policy.Darwin {
		return
	}
	// The name of the login's keychain item depends on the directory.
	f.Moved = append(f.Moved, loginDirVar+"="+h.Env.Get(configDirVar))
	c.Unmoved = []string{credentialsName, ".storage-write.lock", ".oauth_refresh.lock", ".design_oauth_refresh.lock"}
	// It edits a file by way of a temporary one beside it, so without these a grant of the file would not help.
	c.Unmoved = append(c.Unmoved, "CLAUDE.md.tmp.", "keybindings.json.tmp.")
	c.Locks = nil
	c.Copies = slices.DeleteFunc(c.Copies, func(copied agent.Copy) bool { return copied.Name == credentialsName })
}

// ownReads returns the permission rules that let Claude Code read its saved outputs for this project and its worktrees
// through a link, as it does unasked without one. Each matches both ends of the link.
func (i *invocation) ownReads(s agent.Session) []string {
	if dir := s.Env.Get(configDirVar); dir == "" || i.Resolve(dir) == i.Resolve(i.Files.Dir) {
		return nil
	}
	name := ProjectName(i.Inside(i.Dir))
	return []string{"Read(//**/projects/" + name + "/**)", "Read(//**/projects/" + name + "--claude-worktrees-*/**)"}
}
