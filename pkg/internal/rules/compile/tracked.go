package compile

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// guardTracked makes the hidden files that git tracks, or would add, give an error.
// If they looked empty or absent, git would commit them so. It returns warnings.
func (m Machine) guardTracked(p *policy.Policy) (warnings []ui.Note) {
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return r.Unreadable })
	if p.Reduced { // Every hidden file gives an error there.
		return nil
	}
	byRoot := map[string][]string{}
	for _, r := range p.Rules {
		if r.Kind != policy.Hide || r.Pattern != "" {
			continue
		}
		root := m.RepositoryRoot(filepath.Dir(r.Path))
		if root == "" && m.HoldsHome(p.Project) && p.System.Within(r.Path, p.Project) {
			root = p.Project
		}
		if root != "" && (canCommit(p, root) || p.Access(policy.Command, filepath.Dir(r.Path)) == policy.Writable) {
			byRoot[root] = append(byRoot[root], r.Path)
		}
	}
	var opened []string
	for _, r := range p.InForce(policy.Command) {
		if r.Path != "" && (r.Kind == policy.Read || r.Kind == policy.Connect) {
			opened = append(opened, r.Path)
		}
	}
	// Each path is mapped to the hidden path that it lies in.
	candidates := map[string]string{}
	for _, root := range slices.Sorted(maps.Keys(byRoot)) {
		err := git.At(root).Tracked(func(name string) {
			file := filepath.Join(root, name)
			for _, hidden := range byRoot[root] {
				if p.System.Within(file, hidden) {
					candidates[outermostClosed(p.System, hidden, file, opened)] = hidden
				}
			}
		})
		if err != nil {
			warnings = append(warnings, ui.Notef("git: %v; if it tracks a hidden file, a commit can empty or delete that", err))
		}
	}
	var unignored []string
	for _, root := range slices.Sorted(maps.Keys(byRoot)) {
		for _, hidden := range byRoot[root] {
			info, err := os.Lstat(hidden)
			isFile := err == nil && info.Mode().IsRegular()
			// A home directory has many hidden paths that never appear.
			mayAppear := err != nil && !m.HoldsHome(root)
			if _, tracked := candidates[hidden]; tracked || (!isFile && !mayAppear) || !gitWouldAdd(p, root, hidden) {
				continue
			}
			p.Rules = append(p.Rules, policy.Rule{Kind: policy.Hide, Path: hidden, Unreadable: true, Source: sourceOf(p, hidden)})
			if isFile {
				unignored = append(unignored, ui.Tilde(hidden, m.Home))
			}
		}
	}
	if len(unignored) > 0 {
		slices.Sort(unignored)
		warnings = append(warnings, ui.Notef("no .gitignore names the hidden %s, so `git add -A` fails; add it to one", strings.Join(slices.Compact(unignored), ", ")))
	}
	var rules []policy.Rule
	var names []string
	for _, path := range slices.Sorted(maps.Keys(candidates)) {
		if p.Access(policy.Floor, path) == policy.Hidden && policy.CheckPath(path) == nil {
			rules = append(rules, policy.Rule{Kind: policy.Hide, Path: path, Unreadable: true, Source: sourceOf(p, candidates[path])})
			names = append(names, ui.Tilde(candidates[path], m.Home))
		}
	}
	p.Rules = append(p.Rules, rules...)
	if len(names) > 0 {
		warnings = append(warnings, ui.Notef("git tracks what is hidden at %s, so `git commit -a` and `git add -A` fail or leave it as it is; name the files to commit", strings.Join(slices.Compact(names), ", ")))
	}
	return warnings
}

// canCommit reports whether a session can write a repository's work tree or its git directory.
func canCommit(p *policy.Policy, root string) bool {
	repo := git.At(root)
	return slices.ContainsFunc([]string{root, repo.GitDir, repo.CommonDir}, func(dir string) bool {
		return dir != "" && p.Access(policy.Command, dir) == policy.Writable
	})
}

// gitWouldAdd reports whether `git add -A` in the session would add a hidden file's mask.
func gitWouldAdd(p *policy.Policy, root, hidden string) bool {
	return p.System == policy.Linux && p.Access(policy.Command, root) == policy.Writable &&
		p.Access(policy.Command, hidden) == policy.Hidden && !git.Ignored(root, hidden)
}

// sourceOf returns the source of the rule that hides a path.
func sourceOf(p *policy.Policy, hidden string) policy.Source {
	return p.Rules[slices.IndexFunc(p.Rules, func(r policy.Rule) bool { return r.Kind == policy.Hide && r.Path == hidden })].Source
}

// outermostClosed returns the first path from hidden down to file that a session
// need not enter to reach an opened path, or that is opened itself.
func outermostClosed(system policy.System, hidden, file string, opened []string) string {
	at := hidden
	leadsOn := func(path string) bool { return system.Within(path, at) }
	for len(at) < len(file) && !slices.Contains(opened, at) && slices.ContainsFunc(opened, leadsOn) {
		next, _, _ := strings.Cut(file[len(at)+1:], "/")
		at += "/" + next
	}
	return at
}
