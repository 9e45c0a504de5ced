package supervisor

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
func (r *run) privateAgentDir() string {
	if r.AgentDir == nil || !r.AgentDir.Private {
		return ""
	}
	return mounts.BackingDir(r.Host.Store.Path(r.record.PID), r.AgentDir.Path)
}

// fillAgentDir makes the private directory, with its copies.
func (r *run) fillAgentDir() error {
	private := r.privateAgentDir()
	if private == "" {
		return nil
	}
	dir := r.AgentDir
	if err := errors.Join(os.MkdirAll(private, 0o700), os.MkdirAll(dir.Path, 0o700)); err != nil {
		return err
	}
	for _, c := range dir.Copies {
		r.addCopy(r.copySpec(c, private))
	}
	if len(dir.Copies) == 0 {
		return nil
	}
	for _, name := range dir.Locks {
		r.copies.locks = append(r.copies.locks, &filesync.SharedLock{Real: filepath.Join(dir.Path, name), Private: filepath.Join(private, name)})
	}
	// A file has to exist to be mounted.
	for _, name := range dir.DataFiles {
		path := filepath.Join(dir.Path, name)
		if r.record.Policy.Access(policy.Floor, path) != policy.Writable {
			continue
		}
		if err := safefile.Create(path, ""); err != nil && !errors.Is(err, fs.ErrExist) {
			r.Warnings = append(r.Warnings, ui.Notef("what the session adds to %s will not be saved: %v", path, err))
		}
	}
	return nil
}

func (r *run) copySpec(c agent.Copy, private string) filesync.Spec {
	spec := filesync.Spec{Real: c.Real, Private: filepath.Join(private, c.Name), Removable: c.Removable, Restore: c.Restore}
	if c.Lock != "" {
		spec.RealLock = filesync.Lock{Path: c.RealLock, Directory: true}
		spec.PrivateLock = filesync.Lock{Path: filepath.Join(private, c.Lock), Directory: true}
	}
	spec.Merge = func(base, private, actual []byte) (filesync.Merged, error) {
		if p, err := r.follower.policy(); err == nil && p.Access(policy.Command, c.Real) == policy.Writable {
			return filesync.AllJSON(base, private, actual)
		}
		return c.Merge(base, private, actual)
	}
	return spec
}

// unknownAgentEntries returns what is to be watched in an agent directory that the session shares with the user.
func (r *run) unknownAgentEntries() (paths []string) {
	if r.AgentDir == nil || r.AgentDir.Private {
		return nil
	}
	entries, _ := os.ReadDir(r.AgentDir.Path)
	for _, e := range entries {
		path := filepath.Join(r.AgentDir.Path, e.Name())
		if !r.AgentDir.Known(e.Name()) && r.record.Policy.Access(policy.Floor, path) == policy.Writable {
			paths = append(paths, path)
		}
	}
	return paths
}

// keepAgentFiles keeps what the session wrote under a protected name that the user has no file for, such as instructions that the user asked for.
// It also keeps a data file that was not there to be shared when the session began.
func (r *run) keepAgentFiles() {
	private := r.privateAgentDir()
	entries, _ := os.ReadDir(private)
	for _, e := range entries {
		path := filepath.Join(r.AgentDir.Path, e.Name())
		protected := slices.ContainsFunc(r.record.Policy.Rules, func(rule policy.Rule) bool { return rule.Kind == policy.Protect && rule.Path == path })
		copied := slices.ContainsFunc(r.AgentDir.Copies, func(c agent.Copy) bool { return c.Name == e.Name() })
		var reason string
		switch {
		case !hasContent(filepath.Join(private, e.Name())):
			continue
		case protected && !r.AgentDir.Known(e.Name()):
			reason = "it would take effect outside the sandbox"
		case !copied && slices.Contains(r.AgentDir.DataFiles, e.Name()):
			reason = "it did not exist when the session began"
		default:
			continue
		}
		note := r.logNote("the session created " + ui.Tilde(path, r.Host.Home) + ", which was not saved there because " + reason)
		r.Out.Print(note.Hint(r.keep(filepath.Join(private, e.Name()))))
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
