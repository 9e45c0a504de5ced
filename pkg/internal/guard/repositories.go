package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// gitPart is the part of a session's baseline that has git's files.
const gitPart = "git"

// repositories compares git's files that no rule protects with their last accepted
// content, in every repository that the session can write. Editors run git all the time, so it looks after each command.
type repositories struct {
	teller
	session *control.Session
	// project compares what git tracks, at the end.
	project *projectFiles
	policy  *policy.Policy
	// outOfReach reports whether a path may be the address of a remote of the user's repository.
	outOfReach func(path string) bool
	// awakenedHooks returns the files that a change to a config would make hooks.
	awakenedHooks func(config held.Change) []held.Change
	// protected are the git files that rules name, and tracked those that are left to the project's comparison.
	protected, tracked []string

	// reach is nil until the start, and without the git preset. before is what it was at the last look.
	reach, before compile.Reach
	search        *git.Search
	found         git.Found
	// looked is when the last look ended, and took how long it was.
	looked time.Time
	took   time.Duration
	// task is that of watch, and due is true if it is to look.
	task *loop.Task
	due  bool

	gitDirs   map[string]*gitDir
	workTrees map[string]workTree
	// compared has each file or directory that git acts on, by the path at which git looks for it.
	compared map[string]*compared
	// asked are the changes that have had no yes, and doubted those that may be the user's, which a tool's end must not put back.
	asked   map[held.ID]held.Change
	doubted map[held.ID]bool
	// unsaved is true if the stored baseline is out of date.
	unsaved bool
}

// gitDir is what is known of a git directory.
type gitDir struct {
	identity safefile.Identity
	// made is true if it has appeared during the session, and pinned if rules name its files.
	made, pinned bool
	// filter judges the changes to its config.
	filter git.Filter
}

// workTree is the repository to which an accepted .git has led.
type workTree struct {
	git.Repository
	dir *gitDir
	// made is true if it has appeared during the session.
	made bool
}

// compared is the files at and below one path.
type compared struct{ accepted, last held.Files }

// begin accepts what is there now. It first asks for what has changed since a session that was killed.
func (r *repositories) begin(plan *compile.Result) error {
	if plan.Search == nil {
		return nil
	}
	r.policy, r.protected, r.tracked, r.search = &plan.Policy, plan.GitFiles, plan.Compared, plan.Search
	others, err := r.held.Baselines(gitPart, r.session.Project)
	if err != nil {
		r.Warn(ui.AsNote(err))
	}
	for _, other := range others {
		if !isRunning(r.session, other.Session) {
			r.held.Leave(r.since(other)...)
			r.held.RemoveBaseline(other)
		}
	}
	r.reset(compile.Reach{})
	r.reach.Add(r.policy)
	r.found = plan.Repositories
	r.compare(everything)
	return r.save()
}

func (r *repositories) reset(reach compile.Reach) {
	r.reach, r.before, r.unsaved = reach, maps.Clone(reach), true
	r.gitDirs, r.workTrees = map[string]*gitDir{}, map[string]workTree{}
	r.compared, r.asked, r.doubted = map[string]*compared{}, map[held.ID]held.Change{}, map[held.ID]bool{}
}

// since returns what a killed session would have held at its next look. It takes each repository for one that the session has made.
func (r *repositories) since(killed held.Baseline) []held.Change {
	r.reset(killed.Reach)
	for _, path := range killed.Paths {
		r.compared[path] = &compared{accepted: filesOf(killed.Files, path)}
	}
	r.found = r.reach.Find(r.search, r.reach.Roots())
	return r.compare(everything)
}

func (r *repositories) baseline() held.Baseline {
	return held.Baseline{Part: gitPart, Project: r.session.Project, Session: r.session.ID}
}

// end is called once all that differs from the baseline has been answered or stored.
func (r *repositories) end() {
	if r.search != nil {
		r.held.RemoveBaseline(r.baseline())
		r.search.Save()
	}
}

func (r *repositories) save() error {
	if !r.unsaved {
		return nil
	}
	b := r.baseline()
	b.Reach, b.Files = r.reach, held.Files{}
	for path, c := range r.compared {
		b.Paths = append(b.Paths, path)
		maps.Copy(b.Files, c.accepted)
	}
	r.unsaved = false
	return r.held.SaveBaseline(b)
}

// follow accepts what a live grant has brought into reach.
func (r *repositories) follow(p *policy.Policy) {
	if r.reach == nil {
		return
	}
	r.policy = p
	r.reach.Add(p)
	if !maps.Equal(r.reach, r.before) {
		r.unsaved = true
		r.look(false)
	}
}

// look holds each change that needs a yes. byTool is false if it may be the user's own.
func (r *repositories) look(byTool bool) {
	if r.reach == nil {
		return
	}
	began := time.Now()
	found := r.reach.Find(r.search, r.reach.Roots())
	for _, dir := range found.Unsearched {
		if !slices.Contains(r.found.Unsearched, dir) {
			r.close(dir)
		}
	}
	r.found = found
	changes := r.compare(everything)
	r.looked, r.took, r.due = time.Now(), time.Since(began), false
	r.hold(changes, byTool)
}

// rest returns how long to wait so that looks at a large tree take at most a twentieth of the time.
func (r *repositories) rest() time.Duration {
	const large, directoriesPerRepository = 2000, 50
	if r.found.Directories+directoriesPerRepository*int64(len(r.gitDirs)) < large {
		return 0
	}
	return time.Until(r.looked.Add(20 * r.took))
}

// lookSoon is look for the end of a command that does not wait for it. One look serves many that end in quick succession.
func (r *repositories) lookSoon() {
	if r.rest() <= 0 {
		r.look(true)
	} else if !r.due {
		r.due = true
		r.task.Wake()
	}
}

// lookBeforeTool finds the user's changes, so that they are not taken for the next tool's.
// It is left out where it would be slow, since the look after the tool finds them too.
func (r *repositories) lookBeforeTool() {
	if r.took < time.Second && r.rest() <= 0 {
		r.look(false)
	} else {
		r.glance()
	}
}

func (r *repositories) hold(changes []held.Change, byTool bool) {
	var sessions, doubtful []held.Change
	for _, c := range changes {
		id := c.ID()
		r.asked[id] = c
		if c.Format == table.Git && c.Before != nil && c.After != nil {
			r.held.Hold(c.Path+" "+string(id), r.awakenedHooks(c)...)
		}
		if byTool && !r.doubted[id] {
			sessions = append(sessions, c)
		} else {
			doubtful = append(doubtful, c)
			r.doubted[id] = true
		}
	}
	r.held.PutBack(sessions...)
	r.held.Doubt(doubtful...)
	if err := r.save(); err != nil {
		r.Printf("cannot save what git's files hold: %v", err)
	}
}

// close keeps git out of a new directory that cannot be searched.
func (r *repositories) close(dir string) {
	if r.before.Has(dir) && safefile.Chmod(dir, 0) == nil {
		r.Print(r.logged("%.200s is too deep to search for repositories, so nd7 has taken its permissions away", r.name(dir)))
	} else {
		r.Print(r.logged("%.200s cannot be searched, so a repository in it is not guarded", r.name(dir)))
	}
}

// glance follows the user's answers, and puts back a commondir that leads away. It is safe while a command runs, since git never writes one.
func (r *repositories) glance() {
	if r.reach != nil {
		r.hold(r.compare(onlyCommonDirs), true)
	}
}

// watch is the task that calls glance, and takes a look that is due.
func (r *repositories) watch(t *loop.Task) {
	if r.reach == nil {
		return
	}
	t.WatchEntries(r.held.Dir())
	for _, dir := range compile.GitDirs(r.policy) {
		t.WatchEntries(dir, git.CommonDirFile, "config")
		for _, w := range git.Worktrees(dir) {
			t.WatchEntries(w.Dir, git.CommonDirFile)
		}
	}
	if wait := min(r.rest(), time.Until(r.looked.Add(time.Second))); r.due && wait > 0 {
		t.After(wait)
	} else if r.due {
		r.look(true)
		r.held.Ask()
	}
	r.glance()
}

// compare brings what is accepted up to date, and returns the changes that need a yes.
func (r *repositories) compare(scope scope) []held.Change {
	for id, c := range r.asked {
		if r.held.Accepted(c) {
			r.accept(c)
			delete(r.asked, id)
		}
	}
	l := &look{repositories: r, scope: scope, seen: map[string]bool{}, outside: map[string][]byte{}, originals: sync.OnceValue(r.findOriginals())}
	if scope == everything {
		l.run()
	} else {
		l.glance()
	}
	r.before = maps.Clone(r.reach)
	return l.changes
}

// accept adds a change to what is accepted. A file can have had several since the last look.
func (r *repositories) accept(c held.Change) {
	for path, files := range r.compared {
		if content, err := c.Onto(files.accepted[c.Path]); err == nil && covers([]string{path}, c.Path) {
			setContent(files.accepted, c.Path, content)
			r.unsaved = true
		}
	}
}

// findOriginals returns the function that lists, by their base names, the
// user's files of which a new repository may have copies: the templates, and all that is protected or accepted.
func (r *repositories) findOriginals() func() map[string][]*held.Content {
	sets := []held.Files{r.project.start.Files}
	for _, c := range r.compared {
		sets = append(sets, c.accepted)
	}
	return func() map[string][]*held.Content {
		paths := slices.Concat(r.protected, r.session.Git().Templates())
		for i, path := range paths {
			paths[i] = r.session.Real(path)
		}
		originals := map[string][]*held.Content{}
		for _, files := range append(sets, held.Read(slices.DeleteFunc(paths, r.reach.Has)...)) {
			for path, content := range files {
				originals[filepath.Base(path)] = append(originals[filepath.Base(path)], content)
			}
		}
		return originals
	}
}
