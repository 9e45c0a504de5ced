package checkpoint

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// Summary is what has happened to a project during a session. A session can forge its spans, so a loss counts whoever seems to have caused it.
type Summary struct {
	Counts
	// LostFiles had uncommitted content, and have been deleted or put back to the last commit.
	LostFiles []string
	// LostCommits is true if a commit that a branch, a tag, HEAD or the stash had is now reached by no ref.
	LostCommits bool
	// Remedy says what restores those.
	Remedy Remedy
	// LostForGood have been deleted, and were in no checkpoint.
	LostForGood []string
	// NewHidden are the hidden paths that have appeared. They are in no count.
	NewHidden []string
	// Unchecked is nil, or says why the losses in some repository are not known.
	Unchecked error
}

// Remedy is the undo that restores some losses.
type Remedy int

// The remedies.
const (
	NoRemedy Remedy = iota
	PlainUndo
	UndoAll
)

// maxExamined bounds the files that are compared with their last commit.
const maxExamined = 2000

// suspect is a file whose Old content may be lost. head is the commit that was checked out while it had that.
type suspect struct {
	Change
	head string
}

// refName is a ref. An entry of the stash, or a further value of a ref, has its ID too.
type refName struct{ ref, id string }

// examination looks for losses.
type examination struct {
	*Store
	Summary
	first, last *Checkpoint
	suspects    map[git.Repository][]suspect
	examined    int
	// tips has the commits that the user has made during the session, and that the session may have dropped.
	tips map[git.Repository]map[refName]string
	// added has the content of the new files, since a file that was moved is not lost.
	added map[objects.ID]bool
	heads map[pointInRepository]string
}

type pointInRepository struct {
	at *Checkpoint
	git.Repository
}

// Summarize compares the first and the last checkpoint of a session.
func (s *Store) Summarize(ctx context.Context, r Review, first, last *Checkpoint, ask AskGit) (Summary, error) {
	t, err := s.timeline(r, first, last)
	if err != nil {
		return Summary{}, err
	}
	x := &examination{
		Store: s, first: t.points[0], last: last, suspects: map[git.Repository][]suspect{},
		tips: map[git.Repository]map[refName]string{}, added: map[objects.ID]bool{}, heads: map[pointInRepository]string{},
	}
	err = s.comparer(x.note).roots(x.first, last)
	if err == nil && !t.own.isProgram {
		err = x.noteUsersWork(t)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	lostRefs := map[git.Repository][]refName{}
	for repo, suspects := range x.suspects {
		suspects = slices.DeleteFunc(suspects, func(s suspect) bool { return x.added[s.Old.ID] })
		after, head, stash := s.refs(last, repo)
		q := &query{ctx: ctx, ask: ask, store: s, Repository: repo, after: after}
		q.before, _, _ = s.refs(x.first, repo)
		maps.Copy(q.before, x.tips[repo])
		q.checkObjects(last)
		refs := q.lostRefs()
		var files []string
		if len(suspects) > 0 {
			files = q.lostFiles(suspects, head, stash, x.resets(repo))
		}
		if q.err != nil {
			x.Unchecked = q.err
			continue
		}
		lostRefs[repo] = refs
		x.LostCommits = x.LostCommits || len(refs) > 0
		x.LostFiles = append(x.LostFiles, files...)
	}
	x.LostFiles = slices.Compact(slices.Sorted(slices.Values(x.LostFiles)))
	if x.LostCommits || len(x.LostFiles) > 0 {
		x.Remedy = x.remedy(ctx, t, r, lostRefs)
	}
	return x.Summary, err
}

func (x *examination) note(c Change) {
	if c.hidden() {
		if c.Old == nil {
			x.NewHidden = append(x.NewHidden, c.Path)
		}
		return
	}
	isFile := x.Count(&x.Counts, c)
	switch {
	case c.GitDir != "":
		x.examine(x.repositoryAt(c.GitDir))
	case isFile && c.Old == nil && len(x.added) < 100*maxExamined:
		x.added[c.New.ID] = true
	case c.Old.skipped() && c.New == nil && c.Old.Kind != Special && c.Old.Skipped != Rebuildable:
		x.LostForGood = append(x.LostForGood, c.Path)
	default:
		x.suspect(x.first, c)
	}
}

func (x *examination) examine(r git.Repository, suspects ...suspect) {
	x.suspects[r] = append(x.suspects[r], suspects...)
}

// suspect notes a file that has changed since a checkpoint.
func (x *examination) suspect(at *Checkpoint, c Change) {
	isFinders := hasFinder && filepath.Base(c.Path) == finderFile
	isJournal := databaseOf(c.Path) != c.Path && x.finder.has(x.last, databaseOf(c.Path))
	if !c.Old.holds(File) || c.Rebuildable != "" || isFinders || isJournal || c.New.skipped() || x.examined >= maxExamined || (c.New.is(File) && c.New.ID == c.Old.ID) {
		return
	}
	x.examined++
	key := pointInRepository{at, x.repositoryOf(at, c.Path)}
	if _, known := x.heads[key]; !known {
		_, x.heads[key], _ = x.refs(at, key.Repository)
	}
	x.examine(key.Repository, suspect{c, x.heads[key]})
}

// resets returns the last few commits that HEAD was moved to during the session, and that were not made in it.
func (x *examination) resets(r git.Repository) (commits []string) {
	const most = 5
	logOf := func(c *Checkpoint) []git.LogEntry {
		refs, err := git.ReadRefStore(snapshot{x.Store, c, r.GitDir})
		if r.GitDir == "" || err != nil {
			return nil
		}
		logs, _ := refs.Logs() // Without them no reset is known.
		return logs[head]
	}
	log, made := logOf(x.last), map[string]bool{}
	for _, e := range log[min(len(log), len(logOf(x.first))):] {
		moves := strings.HasPrefix(e.Message, "reset:") || strings.HasPrefix(e.Message, "checkout:") || strings.Contains(e.Message, "(abort):")
		if made[e.New] = made[e.New] || !moves; !made[e.New] && e.Old != e.New {
			commits = append(commits, e.New)
		}
	}
	return commits[max(0, len(commits)-most):]
}

// noteUsersWork finds what the user has written or committed during the session, and the session has then replaced.
// It also finds what the session has destroyed, and the user has then written over.
func (x *examination) noteUsersWork(t *timeline) error {
	type visit struct {
		w      *window
		gitDir string
	}
	var visits []visit
	byUser := map[visit]bool{}
	// users has the files that the user may have changed last, and before the checkpoint before the session's changes to each other one.
	users, before := map[string]Owner{}, map[string]*Checkpoint{}
	made := map[string]bool{}
	err := t.walk(nil, func(w *window, c Change, by cause) {
		switch v := (visit{w, c.GitDir}); {
		case c.GitDir != "" && git.IsRefFile(c.gitName()) && !slices.Contains(visits[max(0, len(visits)-8):], v):
			visits, byUser[v] = append(visits, v), by.owner != BySession
		case c.GitDir != "":
		case by.owner == BySession && c.Old == nil && users[c.Path] == "" && before[c.Path] == nil && len(made) < 100*maxExamined:
			made[c.Path] = true
		case by.owner != ByUser && made[c.Path] && users[c.Path] == "": // A job that the session has started can go on writing its log.
		case by.owner == ByUser, by.owner == Uncertain && users[c.Path] != ByUser:
			users[c.Path] = by.owner
			if at := before[c.Path]; at != nil {
				delete(before, c.Path)
				c.New = c.Old
				c.Old, _ = x.finder.find(at, c.Path) // A damaged store fails the comparison too.
				x.suspect(at, c)
			}
		case users[c.Path] == "":
			if c.Old.holds(File) && before[c.Path] == nil && len(before) < 100*maxExamined {
				before[c.Path] = w.from
			}
		default:
			before[c.Path] = w.from
			delete(users, c.Path)
			c.New, _ = x.finder.find(x.last, c.Path) // A damaged store fails the comparison too.
			x.suspect(w.from, c)
		}
	})
	usersTips := map[refName]bool{}
	for _, v := range visits {
		if !byUser[v] && len(usersTips) == 0 {
			continue
		}
		repo := x.repositoryAt(v.gitDir)
		before, _, _ := x.refs(v.w.from, repo)
		after, _, _ := x.refs(v.w.to, repo)
		for name, id := range after {
			if byUser[v] && before[name] != id {
				usersTips[refName{name.ref, id}] = true
			}
		}
		for name, id := range before {
			if tip := (refName{name.ref, id}); !byUser[v] && usersTips[tip] && after[name] != id {
				if x.tips[repo] == nil {
					x.tips[repo] = map[refName]string{}
				}
				x.tips[repo][tip] = id
				x.examine(repo)
			}
		}
	}
	return err
}

// remedy plans each undo, in order to promise only what it does.
func (x *examination) remedy(ctx context.Context, t *timeline, r Review, lostRefs map[git.Repository][]refName) Remedy {
	needed := map[string]bool{}
	need := func(path string) {
		for ; !needed[path] && filepath.IsAbs(path); path = filepath.Dir(path) {
			needed[path] = true
		}
	}
	var gitDirs []string
	for _, path := range x.LostFiles {
		need(path)
		for _, suffix := range journalSuffixes {
			need(path + suffix)
		}
	}
	for repo := range lostRefs {
		need(repo.CommonDir)
		gitDirs = append(gitDirs, repo.CommonDir)
	}
	only := func(path string) bool {
		return needed[path] || withinAny(path, gitDirs) || filepath.Base(path) == dotGit
	}
	for _, remedy := range []Remedy{PlainUndo, UndoAll} {
		plan, err := t.plan(ctx, PlanOptions{Review: r, Target: x.first, Now: x.last, All: remedy == UndoAll, only: only})
		restores := err == nil && !slices.ContainsFunc(x.LostFiles, func(path string) bool { return !plan.restoresFile(path) })
		for repo, refs := range lostRefs {
			restores = restores && !slices.ContainsFunc(refs, func(name refName) bool { return !plan.restoresRef(repo, name) })
		}
		if restores {
			return remedy
		}
	}
	return NoRemedy
}

func (p Plan) restoresFile(path string) bool {
	i, found := slices.BinarySearchFunc(p.Steps, path, func(s Step, path string) int { return cmp.Compare(s.Path, path) })
	return found && p.Steps[i].Old != nil && !slices.ContainsFunc(p.Left, func(l Left) bool { return l.Path == path && l.Why != "" })
}

func (p Plan) restoresRef(r git.Repository, name refName) bool {
	restores := false
	for _, c := range p.Git {
		ofRef := c.Name == name.ref && (name.ref != stashRef || c.To == name.id)
		if (c.GitDir == r.GitDir || c.GitDir == r.CommonDir) && (ofRef || c.Name == "") {
			if c.Stays {
				return false
			}
			restores = true
		}
	}
	if restores {
		return true
	}
	// The ref may be there still, and lack its objects.
	now, _, _ := p.store.refs(p.Now, r)
	was, _, _ := p.store.refs(p.Target, r)
	return now[name] != "" && now[name] == was[name] && slices.ContainsFunc(p.Steps, Step.IsObject)
}

// repositoryAt returns the repository of a git directory.
func (x *examination) repositoryAt(gitDir string) git.Repository {
	r := git.Repository{GitDir: gitDir, CommonDir: x.commonDirOf(gitDir, x.last, x.first)}
	if filepath.Base(gitDir) == dotGit {
		r.Root = filepath.Dir(gitDir)
	}
	return r
}

func (s *Store) repositoryOf(c *Checkpoint, path string) git.Repository {
	for dir := filepath.Dir(path); within(dir, cmp.Or(c.Repository, c.Project())); dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, dotGit)
		if !s.finder.has(c, gitDir) {
			continue
		}
		gitDir = cmp.Or(s.pointer(c, gitDir), gitDir)
		return git.Repository{Root: dir, GitDir: gitDir, CommonDir: cmp.Or(s.pointer(c, gitDir+"/commondir"), gitDir)}
	}
	return git.Repository{}
}

// refs returns the object that each ref of a repository names in a checkpoint, with each entry of the stash, and a HEAD that is detached.
// It also returns the commit that is checked out, and the latest entry of the stash. A broken repository has none.
func (s *Store) refs(c *Checkpoint, r git.Repository) (refs map[refName]string, commit, stash string) {
	refs = map[refName]string{}
	if r.CommonDir == "" {
		return refs, "", ""
	}
	common, err := git.ReadRefStore(snapshot{s, c, r.CommonDir})
	if err != nil {
		return refs, "", ""
	}
	own := common
	if r.GitDir != r.CommonDir {
		own, err = git.ReadRefStore(snapshot{s, c, r.GitDir})
	}
	for name, id := range common.Targets {
		if git.IsObjectID(id) && name != stashRef && (!ofCheckout(name) || name == head) {
			refs[refName{ref: name}] = id
		}
	}
	if err == nil {
		commit = resolve(own.Targets[head], func(ref string) string { return common.Targets[ref] })
		if commit != "" && commit == own.Targets[head] {
			refs[refName{ref: head}] = commit
		}
	}
	if stash = common.Targets[stashRef]; stash != "" {
		logs, _ := common.Logs() // The latest entry is known without them.
		for _, e := range append(slices.Clip(logs[stashRef]), git.LogEntry{New: stash}) {
			refs[refName{stashRef, e.New}] = e.New
		}
	}
	return refs, commit, stash
}
