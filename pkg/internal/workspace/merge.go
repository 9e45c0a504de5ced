package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/backend/confinedgit"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// The bounds on what git is given to merge: the size of a file and of all together, and the number of new files to which another may have been renamed.
const maxMergeSize, maxMergeTotal, maxRenames = 32 << 20, 768 << 20, 1000

// theirLabel names the workspace's side in a conflict's markers.
const theirLabel = "workspace"

// mergeFiles decides for each file. It merges the bytes in the two work trees, committed or not, so it needs no filter of git's.
func (p *Plan) mergeFiles() error {
	steps := map[string]*Step{}
	var contested []*File
	var failure error
	for _, f := range p.files {
		s := &Step{Name: f.Name, Was: f.Ours, Want: f.Theirs}
		switch {
		case f.Ours == nil && f.Theirs == nil && f.Base != nil && canMerge(f.Base): // Each may have renamed it.
			contested = append(contested, f)
		case same(f.Ours, f.Theirs), same(f.Base, f.Theirs):
		case is(f.Ours, checkpoint.Directory) && is(f.Theirs, checkpoint.Directory): // It keeps its mode, which git does not record.
		case same(f.Ours, f.Base):
			steps[f.Name] = s
		case !f.Change().OfFile() && (f.Ours == nil || is(f.Ours, checkpoint.Directory)): // The files in it decide.
		case canMerge(f.Base) && canMerge(f.Ours) && canMerge(f.Theirs):
			contested = append(contested, f)
		case is(f.Theirs, checkpoint.Directory) && f.Ours != nil:
			return fmt.Errorf("%s is a directory in the workspace, and a file that you have changed: rename yours", f.Name)
		default:
			steps[f.Name], s.Conflict = s, describe(f.Base != nil, f.Ours != nil, f.Theirs != nil)
			if f.Ours == nil {
				continue
			}
			if s.Want = f.Ours; f.Theirs != nil {
				failure = cmp.Or(failure, p.keepTheirs(s, f.Theirs, steps))
			}
		}
	}
	if err := cmp.Or(failure, p.mergeWithGit(contested, steps)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(steps)) {
		s := steps[name]
		if s.Want != nil && !same(s.Want, s.Was) {
			want := *s.Want
			want.Mode &= 0o777 // Nothing becomes setuid.
			s.Want = &want
		}
		p.Steps = append(p.Steps, s)
	}
	return nil
}

func canMerge(e *checkpoint.Entry) bool {
	return e == nil || (e.Kind != checkpoint.Directory && e.Skipped == checkpoint.Held && e.Size <= maxMergeSize)
}

// keepTheirs puts the workspace's version beside a file that cannot show both sides of its conflict.
func (p *Plan) keepTheirs(s *Step, theirs *checkpoint.Entry, steps map[string]*Step) error {
	for name := s.Name + "~" + p.c.Name; ; name += "~" {
		was, err := p.c.ours(name)
		if err != nil {
			return err
		}
		if steps[name] == nil && (was == nil || same(was, theirs)) {
			steps[name] = &Step{Name: name, Was: was, Want: theirs}
			s.Conflict = "it stays yours, and the workspace's version is " + filepath.Base(name)
			return nil
		}
	}
}

// describe says how two sides clash, by the versions that each has.
func describe(base, ours, theirs bool) string {
	switch {
	case ours && theirs:
		return "both have changed it"
	case base && ours:
		return "the workspace has deleted it, and you have changed it"
	case base && theirs:
		return "you have deleted it, and the workspace has changed it"
	}
	return "one has renamed it, and the other has renamed or deleted it"
}

// mergeWithGit has git merge three trees that hold only some files, so that the markers and the renames are git's.
func (p *Plan) mergeWithGit(contested []*File, steps map[string]*Step) error {
	c := p.c
	files, err := p.withRenames(contested)
	if err != nil || len(files) == 0 {
		return err
	}
	g, err := c.newGit(false)
	if err != nil {
		return err
	}
	defer g.Close()
	input, err := c.threeCommits(files)
	if err == nil {
		_, err = g.Run(c.ctx, input, "fast-import", "--quiet")
	}
	if err != nil {
		return err
	}
	tree, conflicts, err := c.mergeTree(g)
	if err != nil {
		return err
	}
	out, err := g.Run(c.ctx, "", "diff-tree", "-r", "-z", "HEAD", tree)
	if err != nil {
		return err
	}
	differences := parseDiff(out)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(differences)), slices.Collect(maps.Keys(conflicts))) {
		if files[name] == nil {
			return fmt.Errorf("git cannot merge %s under that name: rename the project's file, or apply the other paths by name", name)
		}
	}
	var merged []string
	for _, d := range differences {
		merged = append(merged, d.to.ID)
	}
	if err := c.fetch(g, merged...); err != nil {
		return err
	}
	for name, f := range files {
		s := &Step{Name: name, Was: f.Ours, Want: f.Ours}
		if d, differs := differences[name]; differs {
			if s.Want, err = c.versionOf(g, d.to, false, f.Ours, f.Theirs); err != nil {
				return err
			}
		}
		s.Merged = s.Want != nil && !same(s.Want, f.Theirs)
		stages, clashes := conflicts[name]
		if steps[name] = s; clashes {
			s.Conflict = describe(stages[1].ID != "", stages[2].ID != "", stages[3].ID != "")
		} else if same(s.Was, s.Want) {
			delete(steps, name)
		}
		// Git writes no markers into a binary file or a symlink.
		if stages[2].ID != "" && stages[3].ID != "" && c.stageOf(s.Want, false).ID == stages[2].ID {
			theirs, err := c.versionOf(g, stages[3], false, f.Theirs, f.Ours)
			if err := cmp.Or(err, p.keepTheirs(s, theirs, steps)); err != nil {
				return err
			}
		}
	}
	return nil
}

// withRenames adds the new files of each side that has removed a contested one. Of the project's it knows those that git tracks.
func (p *Plan) withRenames(contested []*File) (map[string]*File, error) {
	c := p.c
	files := map[string]*File{}
	for _, f := range contested {
		files[f.Name] = f
	}
	most := len(files) + maxRenames
	if slices.ContainsFunc(contested, func(f *File) bool { return f.Theirs == nil }) {
		for _, f := range p.files {
			if f.Base == nil && f.Ours == nil && canMerge(f.Theirs) && len(files) < most {
				files[f.Name] = f
			}
		}
	}
	if !slices.ContainsFunc(contested, func(f *File) bool { return f.Ours == nil }) {
		return files, nil
	}
	var failure error
	for _, r := range c.Repositories {
		r.ours.index.Diff(r.theirs.index, func(inner string, _, _ git.IndexEntry) {
			name := filepath.Join(r.Name, inner)
			was, err1 := c.find(c.first, name)
			now, err2 := c.find(c.now, name)
			if failure = errors.Join(failure, err1, err2); was != nil || now != nil || len(files) >= most || !filepath.IsLocal(name) {
				return
			}
			if ours, err := c.ours(name); err == nil && ours != nil && canMerge(ours) {
				files[name] = &File{Name: name, Ours: ours}
			}
		})
	}
	return files, failure
}

// threeCommits returns the input from which fast-import makes the base, the branch that HEAD names, and the workspace's.
func (c *Comparison) threeCommits(files map[string]*File) (string, error) {
	var input strings.Builder
	for i, branch := range []string{"base", "main", theirLabel} {
		fmt.Fprintf(&input, "commit refs/heads/%s\ncommitter nd7 <> 0 +0000\ndata 0\n", branch)
		if i > 0 {
			input.WriteString("from refs/heads/base\ndeleteall\n")
		}
		for name, f := range files {
			e := []*checkpoint.Entry{f.Base, f.Ours, f.Theirs}[i]
			if e == nil {
				continue
			}
			data, err := c.versions.Content(e)
			if input.Len() > maxMergeTotal {
				err = errors.New("both sides have changed too much to merge at once: apply some paths by name")
			}
			if err != nil {
				return "", err
			}
			input.WriteString("M " + checkpoint.GitMode(e) + " inline " + confinedgit.Quote(name) + "\ndata " + strconv.Itoa(len(data)) + "\n")
			input.Write(append(data, '\n'))
		}
	}
	return input.String(), nil
}

// mergeTree merges the workspace's branch into HEAD, without a work tree.
func (c *Comparison) mergeTree(g *confinedgit.Git) (tree string, conflicts map[string]git.IndexEntry, err error) {
	const badUsage = 129
	out, err := g.Run(c.ctx, "", "merge-tree", "--write-tree", "-z", "--no-messages", "--allow-unrelated-histories", "HEAD", theirLabel)
	if exit, ok := errors.AsType[box.ExitError](err); ok && exit.Status.ExitStatus() == badUsage {
		return "", nil, errors.New("a merge needs git 2.38 or later: install that, or apply with --branch and merge by hand")
	}
	if tree, conflicts = parseMerge(out); err == nil || (saidNo(err) && git.IsObjectID(tree)) {
		return tree, conflicts, nil
	}
	return "", nil, err
}
