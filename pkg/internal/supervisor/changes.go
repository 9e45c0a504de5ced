package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// watchFiles starts to watch the files that run later and that the kernel
// cannot keep from the session. The returned function lists what changed.
func (r *run) watchFiles(paths []string) (changes func() []watch.Change) {
	snapshot := func() watch.Snapshot {
		s := watch.Take(append(r.unknownAgentEntries(), paths...))
		for _, part := range r.WatchedParts {
			s[part.Name] = part.Read()
		}
		return s
	}
	before := snapshot()
	return func() []watch.Change { return append(r.moved, snapshot().Since(before)...) }
}

// findUnprotected returns what is to be watched, with the protected paths that the
// back end cannot protect. It puts those that only an attack would create in r.missing instead.
func (r *run) findUnprotected() []string {
	paths := slices.Clone(r.Watched)
	if r.backend.ProtectsMissing {
		return paths
	}
	p := &r.record.Policy
	for _, region := range p.Regions(policy.Floor) {
		protected := region.Guarded && region.Access < policy.Writable
		if !r.backend.ProtectsExisting {
			protected = slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool { return rule.Kind == policy.Protect && rule.Path == region.Path })
		}
		if !protected || region.Outer != policy.Writable {
			continue
		}
		isGitFile := slices.Contains(r.GitFiles, region.Path)
		if isGitFile {
			r.makeProtectable(region.Path)
		}
		_, err := os.Lstat(region.Path)
		name, linked := filepath.Base(region.Path), git.IsLinked(filepath.Dir(region.Path))
		switch {
		case r.backend.ProtectsExisting && (err == nil || region.Make):
		case err != nil && isGitFile && name == "commondir" && !linked:
			r.missing = append(r.missing, region.Path)
		case err != nil && isGitFile && name == "config.worktree": // The gitWatcher judges it by its content.
		case linked && (name == "HEAD" || name == "index"): // These run nothing.
		default:
			paths = append(paths, region.Path)
		}
	}
	return paths
}

// makeProtectable creates a missing hooks directory, or a config.worktree that git
// would obey, so that a mount can protect it. Git takes an empty one as it takes none.
func (r *run) makeProtectable(path string) {
	if !r.backend.ProtectsExisting || r.backend.ProtectsMissing {
		return
	}
	// If either call fails, the path exists already or is watched.
	switch name := filepath.Base(path); {
	case name == "hooks":
		_ = os.Mkdir(path, 0o777)
	case name == "config.worktree" && git.ReadsWorktreeConfig(filepath.Dir(path)):
		_ = safefile.Create(path, "")
	}
}

// maxListed bounds a list in a message.
const maxListed = 30

func (r *run) reportChanges(changes []watch.Change) {
	if len(changes) == 0 {
		return
	}
	for _, c := range changes {
		r.recorder.Log.Add(auditlog.Entry{Event: auditlog.Changed, Source: auditlog.ND7, Target: c.Path, Text: string(c.How)})
	}
	note := ui.Notef("these can run later, outside the sandbox, and changed during the session; look at them first")
	for _, c := range changes[:min(len(changes), maxListed)] {
		name := ui.Tilde(c.Path, r.Host.Home)
		if inProject, err := filepath.Rel(r.record.Policy.Project, c.Path); err == nil && filepath.IsLocal(inProject) {
			name = inProject
		}
		note = note.Hint(fmt.Sprintf("%s: %s", c.How, name))
	}
	if len(changes) > maxListed {
		note = note.Hint(fmt.Sprintf("and %d more, which `nd7 log` lists", len(changes)-maxListed))
	}
	r.Out.Print(note)
}
