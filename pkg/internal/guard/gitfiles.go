package guard

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// scope is how much a look compares.
type scope int

const (
	everything scope = iota
	onlyCommonDirs
)

// role is what git takes a file for.
type role int

const (
	// asHooks is for those in the git directory, and asNamed for the hooks and included files that a config names.
	asHooks role = iota
	asNamed
	asConfig
	asDotGit
	asCommonDir
)

// maxLinks bounds the symlinks that are followed from one path.
const maxLinks = 40

// look is one comparison. It goes from file to file as git does, but only by what
// is accepted, so a session cannot lead nd7 to put back a file that git would not read.
type look struct {
	*repositories
	scope     scope
	originals func() map[string][]*held.Content
	seen      map[string]bool
	// outside caches the config files that are out of reach, which most repositories share.
	outside map[string][]byte
	changes []held.Change
}

// place is a path that git acts on.
type place struct {
	path string
	role role
	dir  *gitDir
	// fresh is true if nd7 has not seen its repository before. Otherwise only an accepted change can have led to a new path.
	fresh bool
	links int
}

func (l *look) run() {
	pinned := compile.GitDirs(l.policy)
	gitDirs, workTrees := map[string]*gitDir{}, map[string]workTree{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(pinned, l.found.GitDirs)))) {
		gitDirs[path] = l.gitDir(path, slices.Contains(pinned, path))
		if filepath.Base(path) != git.DotGit && !git.IsLinked(path) { // It may be bare.
			workTrees[path+"/"] = workTree{Repository: git.Repository{GitDir: path, CommonDir: path}}
		}
	}
	for _, root := range append([]string{l.session.RepositoryRoot(l.session.Project)}, l.found.WorkTrees...) {
		if _, followed := workTrees[root]; root != "" && !followed {
			workTrees[root] = workTree{Repository: l.follow(root)}
		}
	}
	l.compareNamed(workTree{}, false) // The user's own config holds in a repository that is still to come.
	for key, tree := range workTrees {
		known := l.workTrees[key]
		tree.dir, tree.made = gitDirs[tree.CommonDir], known.made
		fresh := tree != known
		tree.made = tree.made || (fresh && l.before.Has(cmp.Or(tree.Root, tree.GitDir)))
		workTrees[key] = tree
		if tree.GitDir != "" {
			l.compareNamed(tree, fresh)
		}
	}
	l.gitDirs, l.workTrees = gitDirs, workTrees
	count := len(l.compared)
	maps.DeleteFunc(l.compared, func(path string, _ *compared) bool { return !l.seen[path] })
	l.unsaved = l.unsaved || len(l.compared) != count
}

// glance compares only the commondir files, and accepts what an accepted change has newly named.
func (l *look) glance() {
	for path, dir := range l.gitDirs {
		l.visit(place{path: path + "/" + git.CommonDirFile, role: asCommonDir, dir: dir})
	}
	for _, tree := range l.workTrees {
		l.compareNamed(tree, false)
	}
}

// gitDir compares the files of a git directory. One that has been removed and made again is another.
func (l *look) gitDir(path string, pinned bool) *gitDir {
	dir, identity := l.gitDirs[path], safefile.IdentityOf(path)
	fresh := dir == nil || (dir.identity != identity && !dir.pinned)
	replaced := fresh && dir != nil
	if fresh {
		dir = &gitDir{identity: identity, made: l.before.Has(path), filter: git.Filter{Path: path + "/config", New: true}}
		dir.pinned = pinned && !dir.made
		if !dir.made && l.reach.Has(dir.filter.Path) {
			dir.filter = l.session.Git().Filter(dir.filter.Path, l.outOfReach)
		}
	}
	for name, role := range map[string]role{"config": asConfig, "config.worktree": asConfig, "hooks": asHooks, "remotes": asHooks, "branches": asHooks, git.CommonDirFile: asCommonDir} {
		if replaced {
			delete(l.compared, path+"/"+name)
		}
		l.visit(place{path: path + "/" + name, role: role, dir: dir, fresh: fresh})
	}
	return dir
}

// follow compares a work tree's .git, unless that is a directory, and returns the repository to which it may lead.
func (l *look) follow(root string) git.Repository {
	path, count := filepath.Join(root, git.DotGit), len(l.changes)
	if info, err := os.Lstat(path); (err != nil || !info.IsDir()) && l.reach.Has(path) {
		l.visit(place{path: path, role: asDotGit, dir: &gitDir{}, fresh: true})
	}
	if len(l.changes) > count {
		return l.workTrees[root].Repository
	}
	return git.At(root)
}

// compareNamed compares what a repository's config names.
func (l *look) compareNamed(tree workTree, fresh bool) {
	at := place{role: asNamed, dir: &gitDir{made: tree.made}, fresh: fresh}
	found, _ := l.session.Git().Named(tree.Repository, func(file string) ([]byte, error) { // The start has warned of an error.
		if content, known := l.outside[file]; known {
			return content, nil
		}
		at.path = file
		if content, compared := l.visit(at); compared {
			return content, nil
		}
		l.outside[file], _ = safefile.ReadLinked(file, git.MaxConfigSize)
		return l.outside[file], nil
	})
	for _, at.path = range found.HookDirs {
		l.visit(at)
	}
}

// visit compares what is at a path and what its accepted symlinks lead to. If that is in reach, it returns a file's accepted content.
func (l *look) visit(at place) (content []byte, inReach bool) {
	if !l.reach.Has(at.path) {
		links := l.session.Links(at.path)
		if len(links) == 0 {
			if at.path = l.session.Real(at.path); !l.reach.Has(at.path) { // A Mac has other spellings.
				return nil, false
			}
		} else if target, err := os.Readlink(links[0]); err != nil || !l.reach.Has(links[0]) {
			return l.through(at, links[0], target)
		}
	}
	isTracked := func(path string) bool { return policy.Linux.Within(at.path, path) }
	if at.role == asNamed && l.compared[at.path] == nil && slices.ContainsFunc(l.tracked, isTracked) {
		return nil, false
	}
	first := !l.seen[at.path]
	l.seen[at.path] = true
	if first {
		l.compare(at)
	}
	accepted := l.compared[at.path].accepted
	if c := accepted[at.path]; c != nil {
		content = c.Data
	}
	for path, c := range accepted {
		switch {
		case c.Link == "" || at.role == asDotGit:
		case policy.Linux.Within(at.path, path):
			return l.through(at, path, c.Link)
		case first: // A hook leads to a file of the work tree's, as a rule.
			l.through(place{path: path, role: asNamed, dir: &gitDir{made: at.dir.made}, fresh: at.fresh, links: at.links}, path, c.Link)
		}
	}
	return content, true
}

// through visits a place by way of a symlink at or above it.
func (l *look) through(at place, link, target string) ([]byte, bool) {
	rest, _ := strings.CutPrefix(at.path, link)
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	at.path = filepath.Join(target, rest)
	if at.links++; at.links > maxLinks {
		return nil, true
	}
	return l.visit(at)
}

// filesOf returns those of some files that git finds at a path. Git runs no sample of a hook.
func filesOf(files held.Files, path string) held.Files {
	found := held.Files{}
	for name, c := range files {
		isPlain := c.Link == "" && c.Unread == ""
		isSample := isPlain && filepath.Dir(name) == path && git.IsSampleHook(name)
		if (policy.Linux.Within(name, path) && !isSample) || (!isPlain && policy.Linux.Within(path, name)) {
			found[name] = c
		}
	}
	return found
}

func (l *look) compare(at place) {
	c := l.compared[at.path]
	if c != nil && l.scope == onlyCommonDirs && at.role != asCommonDir {
		return
	}
	isNew := c == nil
	if isNew {
		c = &compared{accepted: held.Files{}}
		l.compared[at.path], l.unsaved = c, true
	}
	c.last = c.last.Again(at.path)
	now := filesOf(c.last, at.path)
	if isNew && (!at.fresh || !l.before.Has(at.path)) {
		c.accepted = now
	}
	var changes []held.Change
	for _, change := range held.Diff(c.accepted, now) {
		if isBeingWritten(at, change) {
			continue
		}
		l.unsaved = true
		change = l.narrow(at, change)
		setContent(c.accepted, change.Path, change.Before)
		if !change.Before.Equal(change.After) {
			changes = append(changes, change)
		}
	}
	committed := l.committed(at, changes)
	for _, change := range changes {
		if committed[change.Path].shows {
			l.Print(l.logged("%s runs later, outside the sandbox, and has changed; it stays, because it is committed", l.name(change.Path)))
		}
		if committed[change.Path].shows || l.held.IsWanted(change) || l.isGranted(at, change.Path) {
			setContent(c.accepted, change.Path, change.After)
		} else {
			l.changes = append(l.changes, change)
		}
	}
}

// isBeingWritten reports whether a linked work tree's new commondir is still empty. That leads git nowhere, and is no version to put back later.
func isBeingWritten(at place, c held.Change) bool {
	isEmpty := c.After != nil && len(c.After.Data) == 0 && c.After.Link == "" && c.After.Unread == ""
	return isEmpty && c.Before == nil && at.role == asCommonDir && c.Path == at.path && git.IsLinked(filepath.Dir(c.Path))
}

// committed tells which changes the history of one of the user's work trees shows. That counts only for what a pull can bring.
func (l *look) committed(at place, changes []held.Change) map[string]history {
	if at.role != asNamed || len(changes) == 0 {
		return nil
	}
	users := held.Baseline{Project: l.session.Project, Commits: map[string]string{}}
	for root, tree := range l.workTrees {
		if dir := l.gitDirs[tree.GitDir]; tree.Root != "" && dir != nil && !dir.made {
			users.Commits[root] = ""
		}
	}
	return l.project.histories(users, changes)
}

// isGranted reports whether the user has let the session write a file by naming it, or the directory of hooks that has it.
func (l *look) isGranted(at place, path string) bool {
	return slices.ContainsFunc(l.policy.InForce(policy.Command), func(r policy.Rule) bool {
		return r.Kind == policy.Write && l.policy.System.Within(r.Path, at.path) && l.policy.System.Within(path, r.Path)
	})
}

// narrow moves the harmless part of a change into its Before.
func (l *look) narrow(at place, c held.Change) held.Change {
	isOwn := c.Path == at.path
	harmless := false
	switch {
	case c.After == nil:
		harmless = !at.dir.pinned || !safefile.Exists(filepath.Dir(at.path))
	case at.role == asDotGit:
		harmless = !isOwn || (c.After.Unread == "" && l.leadsHome(c))
	case c.After.Unread != "":
	case at.role == asCommonDir:
		harmless = isOwn && c.After.Link == "" && git.IsOrdinaryCommonDir(c.Path, c.After.Data)
	case l.isCopy(at, c):
		harmless = true
	case at.role == asConfig && isOwn && c.After.Link != "": // cp -a keeps the symlink to the session's private copy.
		harmless = at.fresh && at.links == 0 && c.After.Link == mounts.CopyDirName+"/config"
	case at.role == asConfig && isOwn:
		return l.narrowConfig(at, c)
	}
	if harmless {
		c.Before = c.After
	}
	return c
}

// isCopy reports whether a file in a new repository is one of the user's, from a template or from a repository that was moved or copied.
// What can name further files counts only at first sight, when those are compared too, and a work tree's path means another elsewhere.
func (l *look) isCopy(at place, c held.Change) bool {
	isHook := c.After.Link == "" && filepath.Dir(c.Path) == at.path && at.role != asConfig
	if !at.dir.made || (!at.fresh && !isHook) || (at.role == asConfig && bytes.Contains(bytes.ToLower(c.After.Data), []byte("worktree"))) {
		return false
	}
	return slices.ContainsFunc(l.originals()[filepath.Base(c.Path)], c.After.Equal)
}

func (l *look) narrowConfig(at place, c held.Change) held.Change {
	filter := at.dir.filter
	filter.Path = filepath.Join(filepath.Dir(filter.Path), filepath.Base(c.Path))
	if table.Find("git", table.InGit, filepath.Base(c.Path)).Format != table.Git || (c.Before != nil && (c.Before.Link != "" || c.Before.Unread != "")) {
		return c
	}
	c.Format, c.Lock = table.Git, gitLock(c.Path)
	bases := []*held.Content{c.Before}
	if c.Before == nil { // git init begins with the config of a template.
		bases = []*held.Content{{}}
		for _, dir := range l.session.Git().Templates() {
			path := l.session.Real(filepath.Join(dir, filepath.Base(c.Path)))
			if template := held.Read(path)[path]; template != nil && at.fresh && !l.reach.Has(path) {
				bases = append(bases, template)
			}
		}
	}
	for _, base := range bases {
		// If nd7 cannot parse the file, all of the change is held.
		data, err := filter.Harmless(base.Data, c.After.Data)
		if err == nil {
			err = ledger.RemotesIn(l.session.StateDir()).Add(git.AddedRemotes(filter.Path, base.Data, data))
		}
		if err == nil && !c.Before.Equal(c.After) {
			c.Before = &held.Content{Data: data, Mode: c.After.Mode}
		}
	}
	return c
}

// leadsHome reports whether a .git leads only to files that are compared or are the user's own, and keeps its work tree in its repository.
func (l *look) leadsHome(c held.Change) bool {
	target, plain := git.Target(c.Path, c.After.Data, c.After.Link)
	if target == "" {
		return c.Before == nil // Git takes it for no repository.
	}
	if !plain || len(l.session.Links(target)) > 0 { // A symlink can be changed, and one in /proc leads elsewhere for each process.
		return false
	}
	target = l.session.Real(target)
	pointsBack := git.At(filepath.Dir(c.Path)).Verified()
	if c.Before != nil {
		if before, _ := git.Target(c.Path, c.Before.Data, c.Before.Link); before != "" && before != target {
			return l.reach.Has(target) && pointsBack && (filepath.Dir(before) == filepath.Dir(target) || !safefile.Exists(before))
		}
	}
	return l.reach.Has(target) || (l.policy.Access(policy.Command, target) != policy.Writable && (pointsBack || !safefile.Exists(target)))
}
