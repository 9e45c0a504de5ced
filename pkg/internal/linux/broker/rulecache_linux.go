package broker

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// rulesetCache holds a namespace's Landlock rulesets. Commands share one if they
// inherit the same files from outside the writable directories. A rule keeps its
// inode allocated, so no other file can get a cached one's number.
type rulesetCache map[string]*landlock.Ruleset

// ruleset returns the ruleset for a command that inherits some files. The cache owns it.
func (n *mountNamespace) ruleset(files map[int]int) (*landlock.Ruleset, error) {
	const maxCached = 8
	key, needing := n.filesNeedingRules(files)
	if set := n.rulesets[key]; set != nil {
		return set, nil
	}
	set, err := n.broker.ruleset(n.policy, n.profile, n.plan, needing)
	if err != nil {
		return nil, err
	}
	if n.rulesets == nil || len(n.rulesets) == maxCached {
		n.rulesets.close()
		n.rulesets = rulesetCache{}
	}
	n.rulesets[key] = set
	return set, nil
}

// filesNeedingRules returns the files that could not otherwise be opened again for writing, and text that identifies them.
func (l *layout) filesNeedingRules(files map[int]int) (key string, needing map[int]int) {
	needing = map[int]int{}
	var ids []string
	for target, fd := range files {
		var st unix.Stat_t
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY || unix.Fstat(fd, &st) != nil {
			continue
		}
		// A pipe or a socket has no path.
		name, _ := os.Readlink(safefile.FDPath(fd))
		if name != "" && (name[0] != '/' || l.inWritableMount(name, &st)) {
			continue
		}
		needing[target] = fd
		ids = append(ids, fmt.Sprint(st.Dev, ":", st.Ino))
	}
	slices.Sort(ids)
	return fmt.Sprint(slices.Compact(ids)), needing
}

// inWritableMount reports whether a regular file is the one that a writable mount shows at a path.
func (l *layout) inWritableMount(name string, file *unix.Stat_t) bool {
	return file.Mode&unix.S_IFMT == unix.S_IFREG && slices.ContainsFunc(l.base, func(m mounts.Mount) bool {
		var st unix.Stat_t
		return m.Kind == mounts.Writable && policy.Linux.Within(name, m.Path) &&
			unix.Lstat(m.Source+name[len(m.Path):], &st) == nil && st.Dev == file.Dev && st.Ino == file.Ino
	})
}

// invalidate empties the cache if a change may have replaced a file that has a rule, since rules are on inodes.
func (c rulesetCache) invalidate(l *layout, changed []string) {
	for _, dir := range changed {
		// An allowed directory that is shown as a listing has a rule for each entry.
		if l.policy.LimitExec || slices.ContainsFunc(l.ruled, func(name string) bool { return policy.Linux.Within(name, dir) }) {
			c.close()
			return
		}
	}
}

func (c rulesetCache) close() {
	for _, set := range c {
		set.Close()
	}
	clear(c)
}
