package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// watchFiles starts to watch the files that run later and that the kernel
// cannot keep from the session. The returned function lists what changed.
func (r *run) watchFiles(paths []string) (changes func() []checkpoint.Change) {
	snapshot := func() checkpoint.Snapshot {
		s := checkpoint.Take(append(r.unknownAgentEntries(), paths...))
		for _, part := range r.WatchedParts {
			s[part.Name] = part.Read()
		}
		return s
	}
	before := snapshot()
	return func() []checkpoint.Change { return append(r.moved, snapshot().Since(before)...) }
}

// findUnprotected returns what is to be watched, with the protected paths that the
// back end cannot protect. It puts the missing git files among those in r.missing instead.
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
		_, err := os.Lstat(region.Path)
		switch {
		case r.backend.ProtectsExisting && (err == nil || region.Make):
		case err != nil && slices.Contains(r.GitFiles, region.Path):
			r.missing = append(r.missing, region.Path)
		default:
			paths = append(paths, region.Path)
		}
	}
	return paths
}

// maxListed bounds a list in a message.
const maxListed = 30

func (r *run) reportChanges(changes []checkpoint.Change) {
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
