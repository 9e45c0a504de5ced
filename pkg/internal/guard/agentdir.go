package guard

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// agentDir guards the agent's directory. Where it can, it gives the session one of its own, with copies of the user's settings.
type agentDir struct {
	teller
	// plan is the policy with which the session started, and now returns the present one.
	plan       *compile.Result
	now        func() (*policy.Policy, error)
	sessionDir string

	// private is where nd7 run sees the session's own directory, or "".
	private string
	copies  []*filesync.Copy
	parts   *agentParts
	locks   []*filesync.SharedLock
}

// fill makes the private directory, with its copies.
func (a *agentDir) fill() error {
	dir := a.plan.AgentDir
	if dir == nil || !dir.Private {
		return nil
	}
	a.private = cmp.Or(dir.Moved, mounts.BackingDir(a.sessionDir, dir.Path))
	err := errors.Join(os.MkdirAll(a.private, 0o700), os.MkdirAll(dir.Path, 0o700))
	for _, name := range dir.Links {
		target := filepath.Join(dir.Path, name)
		_ = os.Mkdir(target, 0o700) // An entry that is missing is a directory.
		err = errors.Join(err, os.Symlink(target, filepath.Join(a.private, name)))
	}
	for link, target := range dir.Beside {
		err = errors.Join(err, os.Symlink(target, link))
	}
	if err != nil {
		return err
	}
	if err := a.parts.fill(dir, safefile.Resolve("/", a.private)); err != nil || len(dir.Copies) == 0 {
		return err
	}
	for _, c := range dir.Copies {
		a.addCopy(c)
	}
	for _, name := range dir.Locks {
		a.locks = append(a.locks, &filesync.SharedLock{Real: filepath.Join(dir.Path, name), Private: filepath.Join(a.private, name)})
	}
	// A file has to exist to be mounted.
	for _, name := range dir.DataFiles {
		path := filepath.Join(dir.Path, name)
		if dir.Moved != "" || dir.Divided || a.plan.Policy.Access(policy.Floor, path) != policy.Writable {
			continue
		}
		if err := safefile.Create(path, ""); err != nil && !errors.Is(err, fs.ErrExist) {
			a.Warn(ui.Notef("what the session adds to %s will not be saved: %v", path, err))
		}
	}
	return nil
}

// addCopy only warns of a copy that cannot be made, since the session can do without it.
func (a *agentDir) addCopy(c agent.Copy) {
	spec := filesync.Spec{Real: c.Real, Private: filepath.Join(a.private, c.Name), Split: c.Split, Removable: c.Removable, Restore: c.Restore}
	if c.Lock != "" {
		spec.RealLock.Path = c.RealLock
		spec.PrivateLock.Path = filepath.Join(a.private, c.Lock)
	}
	spec.Merge = func(base, private, actual []byte) (filesync.Merged, error) {
		if p, err := a.now(); err == nil && filepath.Ext(c.Name) == ".json" && p.Access(policy.Command, c.Real) == policy.Writable {
			return filesync.AllJSON(base, private, actual)
		}
		return c.Merge(base, private, actual)
	}
	opened, err := filesync.Open(spec)
	if err != nil {
		a.Warn(ui.Notef("the session starts without %s, and its changes to that file will not be saved: %v", a.name(c.Real), err))
		return
	}
	a.copies = append(a.copies, opened)
}

// sync is the task that keeps the copies in step. It copies the files
// first, so that a lock is seen to be free only after the change that it guarded.
func (a *agentDir) sync(t *loop.Task) {
	for _, lock := range a.locks {
		t.Watch(lock.Real)
		t.Watch(lock.Private)
	}
	var soonest time.Duration
	for _, c := range a.copies {
		for _, path := range c.Paths() {
			t.Watch(path)
		}
		if again := c.Sync(); again > 0 && (soonest == 0 || again < soonest) {
			soonest = again
			t.After(soonest)
		}
	}
	for _, lock := range a.locks {
		lock.Sync()
	}
	lazy.FreeMemory()
}

// state returns what is watched of the agent's settings, and of a directory that the session shares with the user.
func (a *agentDir) state() watch.Snapshot {
	var unknown []string
	if dir := a.plan.AgentDir; dir != nil && a.plan.Policy.Access(policy.Floor, dir.Path) == policy.Writable {
		entries, _ := os.ReadDir(dir.Path)
		for _, e := range entries {
			if path := filepath.Join(dir.Path, e.Name()); !dir.Known(e.Name()) && a.plan.Policy.Access(policy.Floor, path) == policy.Writable {
				unknown = append(unknown, path)
			}
		}
	}
	s := watch.Take(unknown)
	for _, part := range a.plan.WatchedParts {
		s[part.Name] = part.Read()
	}
	return s
}

// finish saves the copies, and reports what was not saved.
func (a *agentDir) finish() {
	for _, c := range a.copies {
		a.save(c)
		if c.SetAside != "" {
			a.Print(a.logged("the session left its copy of %s unreadable, so nd7 put your content back", a.name(c.Real)).Hint(a.keep(c.SetAside)))
		}
		if len(c.HeldBack) > 0 {
			a.Print(a.logged(notHarmless, a.name(c.Real), strings.Join(slices.Sorted(slices.Values(c.HeldBack)), ", ")))
		}
	}
	a.parts.finish()
	for _, lock := range a.locks {
		lock.Close()
	}
	entries, _ := os.ReadDir(a.private)
	for _, e := range entries {
		if reason, private := a.whyKept(e.Name()), filepath.Join(a.private, e.Name()); reason != "" && hasContent(private) {
			name := a.name(filepath.Join(a.plan.AgentDir.Path, e.Name()))
			a.Print(a.logged("the session created %s, which was not saved there because %s", name, reason).Hint(a.keep(private)))
		}
	}
}

// whyKept returns why an entry of the private directory is worth keeping, or "". It may be instructions that the user asked for.
func (a *agentDir) whyKept(name string) string {
	dir := a.plan.AgentDir
	switch {
	case slices.Contains(dir.Links, name):
	case !dir.Known(name) && protects(&a.plan.Policy, filepath.Join(dir.Path, name)):
		return "it would take effect outside the sandbox"
	case slices.Contains(dir.DataFiles, name) && !slices.ContainsFunc(dir.Copies, func(c agent.Copy) bool { return c.Name == name }):
		return "it did not exist when the session began"
	}
	return ""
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
