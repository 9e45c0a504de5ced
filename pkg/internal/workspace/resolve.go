package workspace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// resolve returns git's merge of the commits, corrected where nd7 knows a later base: the user has
// committed what an earlier apply had brought, or what the workspace was made with. It takes out the conflicts that this settles.
func (m *Move) resolve(tree string, conflicts map[string]git.IndexEntry, p *Plan) (string, error) {
	ours, err := m.diff(m.mergeBase, m.ours.head, m.git)
	if err != nil {
		return "", err
	}
	steps := map[string]*Step{}
	for _, s := range p.Steps {
		steps[s.Name] = s
	}
	var entries strings.Builder
	for _, f := range m.c.touched {
		name := m.inner(f.Name)
		_, clashes := conflicts[name]
		s := cmp.Or(steps[f.Name], &Step{Want: f.Ours})
		if (!clashes && !f.wasApplied) || m.c.repositoryOf(f.Name) != m.Repository || f.Left.Why != "" || f.doubt != "" || s.Conflict != "" {
			continue
		}
		_, common := m.committed(f.Name)
		unchanged := difference{to: common}
		merged, known, err := m.mergeCommitted(f, s.Want, cmp.Or(ours[name], unchanged).to, cmp.Or(m.brought[name], unchanged).to)
		if err != nil {
			return "", err
		}
		if known {
			fmt.Fprintf(&entries, "%o %s\t%s\x00", merged.Mode, cmp.Or(merged.ID, m.tip), name) // Mode 0 removes the entry, whatever the ID.
			delete(conflicts, name)
		}
	}
	if entries.Len() == 0 {
		return tree, nil
	}
	return m.writeTree(m.git, tree, entries.String(), "-z", "--index-info")
}

// mergeCommitted merges the two committed versions of a file as those in the work trees have been merged, which has given want.
// It cannot if the workspace has changed the file since its commit, which may then be older than the base.
func (m *Move) mergeCommitted(f *File, want *checkpoint.Entry, ours, theirs git.IndexStage) (merged git.IndexStage, known bool, err error) {
	if m.blobOf(f.Name, side{f.Theirs, m.theirs.index}) != theirs {
		return merged, false, nil
	}
	// Without its filter, nd7 can neither check a blob out nor make one.
	isFiltered := m.stageOf(f.Theirs) != theirs
	if m.blobOf(f.Name, side{f.Ours, m.ours.index}) != ours {
		f = &File{Name: f.Name, Theirs: f.Theirs}
		if f.Ours, err = m.c.versionOf(m.git, ours, m.isSHA256(), f.Theirs); err == nil {
			err = m.c.chooseBase(f)
		}
		if err != nil || isFiltered || f.doubt != "" {
			return merged, false, err
		}
		if want, known = m.c.versions.Merge(f.Ours, f.Base, f.Theirs); !known {
			return merged, false, nil
		}
	}
	switch {
	case same(want, f.Theirs):
		return theirs, true, nil
	case same(want, f.Ours):
		return ours, true, nil
	case isFiltered || want == nil:
		return merged, false, nil
	}
	content, err := m.c.versions.Content(want)
	if err == nil {
		_, err = m.git.Run(m.c.ctx, string(content), "hash-object", "-w", "--stdin")
	}
	return m.stageOf(want), true, err
}
