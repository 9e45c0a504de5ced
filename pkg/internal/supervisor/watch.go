package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// watchFiles starts to watch the files that run later and that the kernel
// cannot keep from the session. The returned function lists what changed.
func (r *run) watchFiles(paths []string) (changes func() []checkpoint.Change) {
	snapshot := func() checkpoint.Snapshot {
		s := checkpoint.Take(paths)
		for _, file := range r.ClaudeState {
			s["the MCP servers in "+file] = claude.Servers(file)
		}
		return s
	}
	before := snapshot()
	return func() []checkpoint.Change { return append(r.moved, snapshot().Since(before)...) }
}

// unguarded returns what is to be watched, and the missing files that must not be left until the end.
func (r *run) unguarded() (paths, urgent []string) {
	paths, p := slices.Clone(r.Watched), &r.record.Policy
	if p.System != policy.Linux {
		return paths, nil
	}
	for _, region := range p.Regions(policy.Floor) {
		protected := region.Guarded && region.Access < policy.Writable
		if p.Reduced {
			protected = slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool { return rule.Kind == policy.Protect && rule.Path == region.Path })
		}
		if !protected || region.Outer != policy.Writable {
			continue
		}
		switch _, err := os.Lstat(region.Path); {
		case !p.Reduced && (err == nil || region.Make): // a mount guards it
		case err != nil && slices.Contains(r.Urgent, region.Path):
			urgent = append(urgent, region.Path)
		default:
			paths = append(paths, region.Path)
		}
	}
	return paths, urgent
}

// maxListed bounds a list in a message.
const maxListed = 30

func (r *run) reportChanges(changes []checkpoint.Change) {
	if len(changes) == 0 {
		return
	}
	for _, c := range changes {
		r.witness.Log.Add(auditlog.Entry{Event: auditlog.Changed, Source: auditlog.ND7, Target: c.Path, Text: string(c.How)})
	}
	note := ui.Notef("these can run later, outside the sandbox, and changed during the session; look at them first")
	for _, c := range changes[:min(len(changes), maxListed)] {
		name := ui.Tilde(c.Path, r.Machine.Home)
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
