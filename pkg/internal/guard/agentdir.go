package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// privateAgentDir returns where nd7 run sees the session's own agent directory, or "" if it has none.
func (g *Guard) privateAgentDir() string {
	if g.plan.AgentDir == nil || !g.plan.AgentDir.Private {
		return ""
	}
	return mounts.BackingDir(g.SessionDir, g.plan.AgentDir.Path)
}

// fillAgentDir makes the private directory, with its copies.
func (g *Guard) fillAgentDir() error {
	private := g.privateAgentDir()
	if private == "" {
		return nil
	}
	dir := g.plan.AgentDir
	if err := errors.Join(os.MkdirAll(private, 0o700), os.MkdirAll(dir.Path, 0o700)); err != nil {
		return err
	}
	for _, c := range dir.Copies {
		g.addCopy(g.copySpec(c, private))
	}
	if len(dir.Copies) == 0 {
		return nil
	}
	for _, name := range dir.Locks {
		g.locks = append(g.locks, &filesync.SharedLock{Real: filepath.Join(dir.Path, name), Private: filepath.Join(private, name)})
	}
	// A file has to exist to be mounted.
	for _, name := range dir.DataFiles {
		path := filepath.Join(dir.Path, name)
		if g.plan.Policy.Access(policy.Floor, path) != policy.Writable {
			continue
		}
		if err := safefile.Create(path, ""); err != nil && !errors.Is(err, fs.ErrExist) {
			g.report.Warn(ui.Notef("what the session adds to %s will not be saved: %v", path, err))
		}
	}
	return nil
}

func (g *Guard) copySpec(c agent.Copy, private string) filesync.Spec {
	spec := filesync.Spec{Real: c.Real, Private: filepath.Join(private, c.Name), Removable: c.Removable, Restore: c.Restore}
	if c.Lock != "" {
		spec.RealLock = filesync.Lock{Path: c.RealLock, Directory: true}
		spec.PrivateLock = filesync.Lock{Path: filepath.Join(private, c.Lock), Directory: true}
	}
	spec.Merge = func(base, private, actual []byte) (filesync.Merged, error) {
		if p, err := g.Policy(); err == nil && p.Access(policy.Command, c.Real) == policy.Writable {
			return filesync.AllJSON(base, private, actual)
		}
		return c.Merge(base, private, actual)
	}
	return spec
}

// unknownAgentEntries returns what is to be watched in an agent directory that the session shares with the user.
func (g *Guard) unknownAgentEntries() (paths []string) {
	if g.plan.AgentDir == nil || g.plan.AgentDir.Private {
		return nil
	}
	entries, _ := os.ReadDir(g.plan.AgentDir.Path)
	for _, e := range entries {
		path := filepath.Join(g.plan.AgentDir.Path, e.Name())
		if !g.plan.AgentDir.Known(e.Name()) && g.plan.Policy.Access(policy.Floor, path) == policy.Writable {
			paths = append(paths, path)
		}
	}
	return paths
}

// keepAgentFiles keeps what the session wrote under a protected name that the user has no file for, such as instructions that the user asked for.
// It also keeps a data file that was not there to be shared when the session began.
func (g *Guard) keepAgentFiles() {
	private := g.privateAgentDir()
	entries, _ := os.ReadDir(private)
	for _, e := range entries {
		path := filepath.Join(g.plan.AgentDir.Path, e.Name())
		protected := slices.ContainsFunc(g.plan.Policy.Rules, func(rule policy.Rule) bool { return rule.Kind == policy.Protect && rule.Path == path })
		copied := slices.ContainsFunc(g.plan.AgentDir.Copies, func(c agent.Copy) bool { return c.Name == e.Name() })
		var reason string
		switch {
		case !hasContent(filepath.Join(private, e.Name())):
			continue
		case protected && !g.plan.AgentDir.Known(e.Name()):
			reason = "it would take effect outside the sandbox"
		case !copied && slices.Contains(g.plan.AgentDir.DataFiles, e.Name()):
			reason = "it did not exist when the session began"
		default:
			continue
		}
		note := g.report.Logged("the session created " + ui.Tilde(path, g.Home) + ", which was not saved there because " + reason)
		g.report.Print(note.Hint(g.keep(filepath.Join(private, e.Name()))))
	}
}

// hasContent is false for the empty files and directories that serve as mount points.
func hasContent(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return err == nil && info.Size() > 0
	}
	entries, _ := os.ReadDir(path)
	return len(entries) > 0
}
