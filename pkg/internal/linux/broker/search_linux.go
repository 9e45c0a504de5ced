package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// search knows which files the policy's patterns match, since a mask can only go on a path that exists.
// It reads the directories once, and from then on only what has changed.
type search struct {
	patterns policy.Patterns
	// watch is called before a directory is read, so that a new entry is either read or reported.
	watch   func(dir string)
	matches map[string]bool
}

// newSearch takes the rules that a grant has set aside too, since the grant can be revoked.
func newSearch(p *policy.Policy, watch func(dir string)) *search {
	rules := slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return r.Pattern == "" && !r.Backups })
	return &search{patterns: policy.Patterns{System: policy.Linux, Rules: rules}, watch: watch, matches: map[string]bool{}}
}

// update looks again at and below some paths. It returns the matches that it has lost or found there.
func (s *search) update(changed []string) (affected []string, err error) {
	for _, top := range changed {
		maps.DeleteFunc(s.matches, func(name string, _ bool) bool {
			if policy.Linux.Within(name, top) {
				affected = append(affected, name)
			}
			return policy.Linux.Within(name, top)
		})
		try := func(in policy.Patterns, dir, name string, kind fs.FileMode) {
			if in.Match(name, kind) != nil {
				s.matches[path.Join(dir, name)] = true
				affected = append(affected, path.Join(dir, name))
			}
		}
		info, statErr := os.Lstat(top)
		if statErr == nil && top != "/" {
			try(s.patterns.In(path.Dir(top)), path.Dir(top), path.Base(top), info.Mode())
		}
		if mounts.Absent(top, statErr) || (statErr == nil && !info.IsDir()) {
			continue
		}
		s.patterns.Walk(top, func(dir string, in policy.Patterns) (subdirs []string) {
			s.watch(dir)
			entries, readErr := safefile.ReadDir(dir)
			// The broker can read all that is the user's own, so EACCES means that the directory is someone else's.
			if readErr != nil && !mounts.Absent(dir, readErr) && !errors.Is(readErr, unix.EACCES) {
				err = fmt.Errorf("cannot search %.200s for %s: %w", dir, in.Rules[0].Target(), readErr)
			}
			for _, e := range entries {
				try(in, dir, e.Name(), e.Type())
				if e.IsDir() {
					subdirs = append(subdirs, e.Name())
				}
			}
			return subdirs
		})
	}
	return affected, err
}
