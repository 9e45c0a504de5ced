package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	userconfig "github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// projectFiles compares the files that run later and that git may track. They stay
// writable so that a pull works, and are put back only when the session ends.
type projectFiles struct {
	teller
	session *control.Session
	// start has the files as the user last accepted them, and last as they were at the last look.
	start held.Baseline
	last  held.Files
	// touched has each path whose change was seen after a tool call, with what it held before the first such call.
	touched map[string]*held.Content
	// mixed has those of them that have changed again while no tool ran.
	mixed map[string]bool
	// reach is where the session has ever been able to write.
	reach compile.Reach
	// nested has each subdirectory in which an agent's files have been found.
	nested map[string]bool
	// alone is true if no other session was running in the project at the start.
	alone bool
}

// begin takes the baseline of some paths, and of the agents' files in some subdirectories. It first deals with those of the project's other sessions.
func (f *projectFiles) begin(p *policy.Policy, paths, subdirectories []string) error {
	f.start = held.Baseline{Part: held.ProjectPart, Project: f.session.Project, Session: f.session.ID, Files: held.Files{}, Commits: map[string]string{}, Stashes: map[string]string{}}
	f.last, f.touched, f.mixed = held.Files{}, map[string]*held.Content{}, map[string]bool{}
	others, err := f.held.Baselines(held.ProjectPart, f.session.Project)
	if err != nil {
		f.Warn(ui.AsNote(err))
	}
	f.reach, f.nested, f.alone = compile.Reach{}, map[string]bool{}, true
	f.reach.Add(p)
	var nested []string
	for _, dir := range subdirectories {
		nested = append(nested, f.filesIn(p, dir)...)
	}
	f.Warn(f.add(p, slices.Concat(paths, nested))...)
	for _, other := range others {
		other.Paths = append(other.Paths, nested...) // What it had not found, it did not start with.
		if !isRunning(f.session, other.Session) {
			f.recover(p, other)
			continue
		}
		f.alone = false
		// What a running session has changed is not accepted by starting another.
		for _, c := range held.Diff(other.Files, f.last) {
			if covers(other.Paths, c.Path) && covers(f.start.Paths, c.Path) {
				setContent(f.start.Files, c.Path, c.Before)
			}
		}
	}
	return f.held.SaveBaseline(f.start)
}

// isRunning is true in doubt.
func isRunning(s *control.Session, id string) bool {
	records, err := s.Store.List()
	return err != nil || slices.ContainsFunc(records, func(r *session.Record) bool { return r.ID() == id })
}

func covers(paths []string, path string) bool {
	return slices.ContainsFunc(paths, func(p string) bool { return policy.Linux.Within(path, p) || policy.Linux.Within(p, path) })
}

func setContent(files held.Files, path string, c *held.Content) {
	files[path] = c
	if c == nil {
		delete(files, path)
	}
}

// add accepts the present content of further paths, and of the writable files to which their symlinks lead.
func (f *projectFiles) add(p *policy.Policy, paths []string) (warnings []ui.Note) {
	var dirs []string
	for len(paths) > 0 {
		path := paths[0]
		paths = paths[1:]
		if slices.Contains(f.start.Paths, path) {
			continue
		}
		f.start.Paths = append(f.start.Paths, path)
		dirs = append(dirs, filepath.Dir(path))
		for name, c := range held.Read(path) {
			dirs = append(dirs, filepath.Dir(name))
			if f.last[name] == nil {
				f.start.Files[name], f.last[name] = c, c
			}
			if c.Unread == held.Crowded {
				warnings = append(warnings, ui.Notef("%s has too many entries to compare, so a change in it is not held", f.name(name)))
			}
			if c.Link == "" {
				continue
			}
			// The symlink is above the path or below it, and the longer of the two leads through it.
			if target := f.session.Real(max(name, path)); p.Shares(policy.Command, target) && !policy.Linux.Within(f.session.Project, target) {
				paths = append(paths, target)
			}
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		if root := f.session.RepositoryRoot(dir); root != "" && !hasKey(f.start.Commits, root) {
			refs := git.At(root).Refs()
			f.start.Commits[root], f.start.Stashes[root] = refs.Commit, refs.Stash
		}
	}
	return warnings
}

func hasKey[V any](m map[string]V, key string) bool {
	_, has := m[key]
	return has
}

// extend adds further paths, such as those in a directory that a live grant has made writable.
func (f *projectFiles) extend(p *policy.Policy, paths []string) {
	before := len(f.start.Paths)
	f.Print(f.add(p, paths)...)
	if len(f.start.Paths) == before {
		return
	}
	if err := f.held.SaveBaseline(f.start); err != nil {
		f.Printf("cannot save what the files that run later hold: %v", err)
	}
}

// look notes what has changed since the last look. byTool is false if no tool has run since then.
func (f *projectFiles) look(byTool bool) {
	now := f.last.Again(f.start.Paths...)
	for _, c := range held.Diff(f.last, now) {
		if byTool && !hasKey(f.touched, c.Path) {
			f.touched[c.Path] = c.Before
		}
		f.mixed[c.Path] = f.mixed[c.Path] || (!byTool && hasKey(f.touched, c.Path))
	}
	f.last = now
}

// reopen gives the owner back the directories that the session has closed, and looks again. Their files would otherwise count as removed.
func (f *projectFiles) reopen() {
	for opened := true; opened; {
		opened = false
		for path, c := range f.last {
			for dir := path; c.Unread == held.Unreadable && !c.Equal(f.start.Files[path]) && f.reach.Has(dir) && dir != "/"; dir = filepath.Dir(dir) {
				if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 {
					opened = safefile.Chmod(dir, uint32(info.Mode().Perm())|0o700) == nil || opened
				}
			}
		}
		if opened {
			f.look(true)
		}
	}
}

// isCompiledPython reports whether Python has compiled a file from a hook's module. It runs in that one's place, and is made again if it is removed.
func isCompiledPython(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "__pycache__" && filepath.Ext(path) == ".pyc"
}

// finish holds what the session has changed, and names the other changes. It follows the last look.
// The function that it returns is to be called after the user's answer.
func (f *projectFiles) finish(p *policy.Policy) (answered func()) {
	changes := f.harmful(p, f.start, f.last)
	histories := f.histories(f.start, changes)
	var doubtful []held.Change
	var left []string
	for _, c := range changes {
		beforeTool, touched := f.touched[c.Path]
		ofTool := c
		ofTool.Before = beforeTool
		switch {
		case histories[c.Path].shows:
			left = append(left, f.leave(c, "it is committed or stashed"))
		case isCompiledPython(c.Path) && (c.After == nil || (held.Change{Path: c.Path, Before: c.After}).Apply() == nil):
		case !touched || isHarmless(ofTool):
			left = append(left, f.leave(c, "it changed while no tool ran"))
		// nd7 has no copy of a large file, and a merge that is put back in part would be committed so.
		case beforeTool.IsUnread(), histories[c.Path].merging:
			f.held.Leave(ofTool)
		case !beforeTool.Equal(c.Before):
			left = append(left, f.leave(held.Change{Path: c.Path, Before: c.Before, After: beforeTool}, "it also changed while no tool ran"))
			fallthrough
		default:
			doubtful = append(doubtful, ofTool)
			if f.mixed[c.Path] {
				f.Printf("%s also changed while no tool ran, so the change that is held may include an edit of yours", f.name(c.Path))
			}
		}
	}
	f.held.Doubt(doubtful...)
	if len(left) > 0 {
		note := ui.Notef("these changes run later, outside the sandbox, and stay; look at any that you do not expect")
		f.Print(note.Hint(ui.Shorten(left, maxListed)...))
	}
	return func() { f.nameStaged(doubtful, histories) }
}

// leave logs a change that stays, and returns its line for the user. One that lifts a hide still needs a yes for that.
func (f *projectFiles) leave(c held.Change, why string) string {
	if userconfig.LiftsHides(f.session.Machine, c) {
		f.held.Leave(c)
	}
	f.held.Log(c, "left, because "+why)
	return f.name(c.Path) + ": " + why
}

// recover asks for what differs from the baseline of a session whose nd7 was killed. The user may have changed it since.
func (f *projectFiles) recover(p *policy.Policy, killed held.Baseline) {
	changes := f.harmful(p, killed, killed.Files.Again(killed.Paths...))
	histories := f.histories(killed, changes)
	for _, c := range changes {
		if histories[c.Path].shows {
			f.Warn(ui.Notef("this runs later, outside the sandbox, and has changed since a session that was killed began").Hint(f.leave(c, "it is committed or stashed")))
		} else {
			f.held.Leave(c)
		}
	}
	f.held.RemoveBaseline(killed)
}

// harmful returns the changes since a baseline that the session could have made, and that need a yes.
func (f *projectFiles) harmful(p *policy.Policy, b held.Baseline, now held.Files) (changes []held.Change) {
	for _, c := range held.Diff(b.Files, now) {
		c.Format = table.InProjectAt(c.Path).Format
		// A repository among the skills, say, is guarded as any other.
		root, _, inGitDir := strings.Cut(c.Path, "/"+git.DotGit+"/")
		crowded := c.Before != nil && c.Before.Unread == held.Crowded
		switch {
		case !f.couldChange(p, c), f.isOrdinaryNested(b, c), crowded, inGitDir && b.Files[root+"/"+git.DotGit+"/HEAD"] != nil:
		case isHarmless(c), compile.Exempt(f.session.Machine, p, c.Path), f.held.Accepted(c), userconfig.IsTrusted(f.session.Machine, c):
		default:
			changes = append(changes, c)
		}
	}
	return changes
}

// couldChange is false for a change that only the user can have made. No rule protects a missing name on Linux.
func (f *projectFiles) couldChange(p *policy.Policy, c held.Change) bool {
	writable := func(path string) bool { return f.reach.Has(path) || p.Access(policy.Command, path) == policy.Writable }
	isOpen := func(path string) bool { return policy.Linux.Within(c.Path, path) && writable(filepath.Dir(path)) }
	return writable(c.Path) || ((c.Before == nil || !f.session.Backend.ProtectsExisting) && slices.ContainsFunc(f.start.Paths, isOpen))
}

func isHarmless(c held.Change) bool { return c.Harmless(table.InProjectAt(c.Path)) }
