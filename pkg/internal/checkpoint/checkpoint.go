// Package checkpoint saves the state of a project, says what has changed since,
// and restores it. The project is untrusted: it is read and written by
// descriptor, no symlink in it is followed, and no program in it is run.
package checkpoint

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Occasion is why a checkpoint was taken.
type Occasion string

// The occasions.
const (
	Start      Occasion = "start"
	Prompt     Occasion = "prompt"
	Command    Occasion = "command"
	End        Occasion = "end"
	BeforeUndo Occasion = "undo"
	AfterUndo  Occasion = "undone"
	// Idle follows a change that was made while no tool ran.
	Idle Occasion = "idle"
	// Grant is the first that has a root which was granted during the session.
	Grant Occasion = "grant"
	// Base is a state from which a workspace's changes are merged. It is of no session, and stays as long as its workspace.
	Base Occasion = "base"
)

// Checkpoint is the state of a project at one moment.
type Checkpoint struct {
	// Number counts up through all the sessions of a project. It is the name of the checkpoint's file.
	Number int `json:"-"`
	// Session is the ID of the session's record, and PID and Name are the session's too.
	Session  string   `json:"session"`
	PID      int      `json:"pid"`
	Name     string   `json:"name,omitempty"`
	Occasion Occasion `json:"occasion"`
	// Command is what ran before it, as the session has reported it.
	Command string `json:"command,omitempty"`
	// Overlapped is true if the next command began before the checkpoint was complete.
	Overlapped bool `json:"overlapped,omitempty"`
	// Target is the checkpoint that the undo after this one restores.
	Target int `json:"target,omitempty"`
	// Time is when it was begun.
	Time time.Time `json:"time"`
	// Follows is the session's checkpoint before it, and Since the last time at which a scan was begun that
	// found the project as that one has it. Both are zero if a checkpoint in between has failed.
	Follows int       `json:"follows,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Scope
	// Rules is a hash of the ignore rules that lie outside the roots.
	Rules objects.ID `json:"rules"`
	Files int64      `json:"files"`
	// Skips are the largest of the SkipCount paths whose content it does not hold, the largest first.
	Skips     []Skip `json:"skips,omitempty"`
	SkipCount int    `json:"skip_count,omitempty"`
}

// Scope is what a session's checkpoints cover.
type Scope struct {
	// Roots are the project, then its git directory if that lies elsewhere, and then what the user has granted.
	// A root that lies in another comes before it, and is left out of it.
	Roots []Root `json:"roots"`
	// Repository is the top of the work tree that holds the project, and GitDir its common git directory. Both may be "".
	Repository string `json:"repository,omitempty"`
	GitDir     string `json:"git_dir,omitempty"`
	// Hidden are paths that the session cannot read or change, and that are therefore not copied.
	Hidden []string `json:"hidden,omitempty"`
	// Patterns hide more by their names, but for the matches that are Opened.
	Patterns policy.Patterns `json:"patterns,omitzero"`
	Opened   []string        `json:"opened,omitempty"`
	// Excludes are the files of ignore rules that apply everywhere in the repository.
	Excludes []string `json:"excludes,omitempty"`
}

// Root is a directory or a granted file, by its real path, with its state.
type Root struct {
	Path string     `json:"path"`
	Mode uint32     `json:"mode"`
	Tree objects.ID `json:"tree"`
	// Ctime is 0 in format 1.
	Ctime int64 `json:"ctime,omitempty"`
	// Skipped can be other than Held only for a grant.
	Skipped Reason `json:"skipped,omitempty"`
	// File is true for a file, whose content Tree and Size name.
	File bool  `json:"file,omitempty"`
	Size int64 `json:"size,omitempty"`
}

// Skip is a path whose content a checkpoint does not hold.
type Skip struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Size is how many bytes are left out, or 0 if they were not counted.
	Size int64 `json:"size,omitempty"`
}

// Project returns the path of the project.
func (s Scope) Project() string { return s.Roots[0].Path }

// HasRoot reports whether a path is one of the roots.
func (s Scope) HasRoot(path string) bool {
	return slices.ContainsFunc(s.Roots, func(r Root) bool { return r.Path == path })
}

// entry returns nil for a root that did not exist.
func (r Root) entry() *Entry {
	if r.Tree == (objects.ID{}) && r.Skipped == Held {
		return nil
	}
	e := &Entry{Kind: Directory, Skipped: min(r.Skipped, reasonCount-1), ID: r.Tree, status: status{Mode: r.Mode, Ctime: r.Ctime, Size: r.Size}}
	if r.File {
		e.Kind = File
	}
	return e
}

// root returns nil if the checkpoint, which may be nil, has no such root.
func (c *Checkpoint) root(path string) *Entry {
	if c == nil {
		return nil
	}
	if i := slices.IndexFunc(c.Roots, func(r Root) bool { return r.Path == path }); i >= 0 {
		return c.Roots[i].entry()
	}
	return nil
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/')
}

// finder looks paths up in checkpoints. It is safe for concurrent use.
type finder struct {
	store *Store
	mu    sync.Mutex
	trees map[objects.ID]tree
}

// find returns the entry at an absolute path, or nil. If a directory above the path was skipped, it returns that.
func (f *finder) find(c *Checkpoint, path string) (*Entry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(c.Roots, func(r Root) bool { return within(path, r.Path) })
	if i < 0 {
		return nil, nil
	}
	e := c.Roots[i].entry()
	for name := range strings.FieldsFuncSeq(path[len(c.Roots[i].Path):], func(r rune) bool { return r == '/' }) {
		if e.skipped() && e.Kind == Directory {
			break
		}
		t, err := f.tree(e)
		if err != nil {
			return nil, err
		}
		e = t.find(name)
	}
	return e, nil
}

// has reports whether a checkpoint has anything at a path.
func (f *finder) has(c *Checkpoint, path string) bool {
	e, _ := f.find(c, path) // A damaged store fails a comparison too.
	return e != nil
}

func (f *finder) tree(e *Entry) (tree, error) {
	const maxCached = 256
	if !e.holds(Directory) {
		return nil, nil
	}
	if t, ok := f.trees[e.ID]; ok {
		return t, nil
	}
	if f.trees == nil || len(f.trees) >= maxCached {
		f.trees = map[objects.ID]tree{}
	}
	t, err := f.store.readTree(e)
	if err == nil {
		f.trees[e.ID] = t
	}
	return t, err
}

// read returns the content of a small file, or nothing.
func (f *finder) read(c *Checkpoint, path string) []byte {
	const limit = 64 << 20
	e, _ := f.find(c, path)
	if !e.holds(File) || e.Size > limit {
		return nil
	}
	data, _ := f.store.objects.Read(e.content())
	return data
}
