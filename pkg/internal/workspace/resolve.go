package workspace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// resolve returns git's merge of the commits, with those conflicts settled for which nd7 knows a later base: the user has committed what
// an earlier apply had brought, or what the workspace was made with. It takes them out of conflicts. What git has merged cleanly stays as it is.
func (m *Move) resolve(tree string, conflicts map[string]git.IndexEntry, p *Plan) (string, error) {
	if len(conflicts) == 0 {
		return tree, nil
	}
	changed, err := m.diff(m.mergeBase, m.ours.head, m.git)
	if err != nil {
		return "", err
	}
	inConflict := map[string]bool{}
	for _, s := range p.Steps {
		inConflict[s.Name] = s.Conflict != ""
	}
	var entries strings.Builder
	for _, f := range m.c.touched {
		name := m.inner(f.Name)
		stages, clashes := conflicts[name]
		if !clashes || inConflict[f.Name] || m.c.repositoryOf(f.Name) != m.Repository || f.Left.Why != "" || f.doubt != "" {
			continue
		}
		// The stages differ from these if the conflict is about a rename.
		ours, theirs := changed[name].to, m.brought[name].to
		if stages[2] != ours || stages[3] != theirs {
			continue
		}
		merged, known, err := m.mergeCommitted(f, ours, theirs)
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

// mergeCommitted merges the two committed versions of a file from the base of those in the work trees.
// It cannot if the workspace has changed the file since its commit, which may then be older than the base.
func (m *Move) mergeCommitted(f *File, ours, theirs git.IndexStage) (merged git.IndexStage, known bool, err error) {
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
	}
	want, known := m.c.versions.Merge(f.Ours, f.Base, f.Theirs)
	switch {
	case !known:
		return merged, false, nil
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
