package guard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// agentDir gives the session a directory of its own in place of the agent's, with copies of the user's settings.
type agentDir struct {
	teller
	// plan is the policy with which the session started, and now returns the present one.
	plan       *compile.Result
	now        func() (*policy.Policy, error)
	sessionDir string

	// private is where nd7 run sees the session's own directory, or "".
	private string
	copies  []agentCopy
	parts   *agentParts
	locks   []*filesync.SharedLock
	// undone counts the changes that have been taken out of a copy. Only the last ones stay held.
	undone int
	// made has the last change for each new file that runs later, by its path in the session's directory.
	made map[string]held.Change
}

// agentCopy is the copy of a file of some format.
type agentCopy struct {
	*filesync.Copy
	format table.Format
}

// fill makes the private directory, with its copies.
func (a *agentDir) fill() error {
	dir := a.plan.AgentDir
	if dir == nil {
		return nil
	}
	a.private = cmp.Or(dir.Moved, mounts.BackingDir(a.sessionDir, dir.Path))
	err := errors.Join(os.MkdirAll(a.private, 0o700), os.MkdirAll(dir.Path, 0o700))
	for _, name := range dir.Links {
		target := filepath.Join(dir.Path, name)
		_ = os.Mkdir(target, 0o700) // An entry that is missing is a directory.
		err = errors.Join(err, os.Symlink(target, filepath.Join(a.private, name)))
	}
	for name, target := range dir.InStore {
		err = errors.Join(err, linkToStore(target, filepath.Join(a.private, name)))
	}
	for link, target := range dir.Beside {
		err = errors.Join(err, os.Symlink(target, link))
	}
	if err != nil {
		return err
	}
	a.private, a.made = safefile.Resolve("/", a.private), map[string]held.Change{}
	if err := a.parts.fill(dir, a.private); err != nil {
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

// linkToStore makes a symlink, and the directory that it leads to or into. A session can write there, so it follows none.
func linkToStore(target, link string) error {
	dir, err := safefile.MakeRealDir(filepath.Dir(target))
	if err != nil {
		return err
	}
	dir.Close()
	return os.Symlink(filepath.Clean(target), link)
}

// addCopy only warns of a copy that cannot be made, since the session can do without it.
func (a *agentDir) addCopy(c agent.Copy) {
	spec := filesync.Spec{Real: c.Real, Private: filepath.Join(a.private, c.Name), Split: c.Split, Removable: c.Removable, Restore: c.Restore}
	if c.Lock != "" {
		spec.RealLock.Path = c.RealLock
		spec.PrivateLock.Path = filepath.Join(a.private, c.Lock)
	}
	file := table.Find(a.plan.AgentDir.Owner, table.InAgent, c.Name)
	spec.Merge = func(base, private, actual []byte) (filesync.Merged, error) {
		if c.Merge != nil {
			return c.Merge(base, private, actual)
		}
		if p, err := a.now(); err == nil && compile.GrantsWrite(p, c.Real) {
			return filesync.AllKeys(file)(base, private, actual)
		}
		return filesync.Keys(file)(base, private, actual)
	}
	opened, err := filesync.Open(spec)
	if err != nil {
		a.Warn(ui.Notef("the session starts without %s, and its changes to that file will not be saved: %v", a.name(c.Real), err))
		return
	}
	a.copies = append(a.copies, agentCopy{opened, file.Format})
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
		a.hold(c)
	}
	for _, lock := range a.locks {
		lock.Sync()
	}
	lazy.FreeMemory()
}

// hold holds what a copy has and the user's file does not get. The agent itself writes
// these files when the user accepts something in its screen, so the question waits for the end.
func (a *agentDir) hold(c agentCopy) {
	change := func(d filesync.Difference) (changes []held.Change) {
		if d.After == nil {
			return nil
		}
		return []held.Change{{Path: c.Real, Format: c.format, Lock: c.RealLock, Before: &held.Content{Data: d.Before}, After: &held.Content{Data: d.After}}}
	}
	a.held.HoldUntilEnd(c.Private, change(c.Held)...)
	for _, d := range c.Undone {
		a.held.HoldUntilEnd(fmt.Sprint(c.Private, " undone ", a.undone%maxListed), change(d)...)
		a.undone++
	}
	c.Undone = nil
}

// holdNew holds the files that the session has made in its directory under a name that runs later.
func (a *agentDir) holdNew() {
	dir := a.plan.AgentDir
	if dir == nil {
		return
	}
	var changes []held.Change
	for path, content := range held.Read(a.pathsThatRun()...) {
		actual := dir.Path + strings.TrimPrefix(path, a.private)
		// An empty file is a mount point, and nd7 itself has made the symlinks to the user's entries.
		if content.Link == actual || (len(content.Data) == 0 && content.Link == "" && content.Unread == "") {
			continue
		}
		// The user may accept the file and then edit it, which must not look like a new change.
		if last, seen := a.made[path]; !seen || !last.After.Equal(content) {
			a.made[path] = held.Change{Path: actual, Before: held.Read(actual)[actual], After: content}
		}
		changes = append(changes, a.made[path])
	}
	a.held.Hold(a.private, changes...)
}

// pathsThatRun returns those in the session's directory that the table has, but for the copies and the user's own directories.
func (a *agentDir) pathsThatRun() (paths []string) {
	for _, file := range table.Of(a.plan.AgentDir.Owner, table.InAgent) {
		for _, pattern := range file.Paths {
			for _, name := range agent.Matches(a.private, pattern) {
				path := filepath.Join(a.private, name)
				if !file.Made && !slices.ContainsFunc(a.copies, func(c agentCopy) bool { return c.Private == path }) {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// finish saves what is harmless, and holds the rest.
func (a *agentDir) finish() {
	for _, c := range a.copies {
		a.save(c.Copy)
		a.hold(c)
		if c.SetAside != "" {
			a.Print(a.logged("the session left its copy of %s unreadable, so nd7 put your content back", a.name(c.Real)).Hint(a.keep(c.SetAside)))
		}
	}
	a.parts.finish()
	for _, lock := range a.locks {
		lock.Close()
	}
	a.holdNew()
}
