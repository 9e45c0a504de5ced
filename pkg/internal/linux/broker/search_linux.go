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

	"github.com/nd7-dev/nd7/pkg/internal/linux/inotify"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// search knows which files the policy's patterns match, since a mask can only go on a path that exists.
// It reads the directories once, and from then on only what has changed.
type search struct {
	patterns policy.Patterns
	watcher  *inotify.Watcher
	matches  map[string]bool
	// widest has each rule on a path that the session has ever had. The search reads no directory that is closed in its outline.
	widest  policy.Policy
	known   map[policy.Rule]bool
	outline *policy.Outline
	// last is the last policy that was given to widen.
	last *policy.Policy
}

// newSearch takes the rules that a grant has set aside too, since the grant can be revoked.
func newSearch(p *policy.Policy, watcher *inotify.Watcher) *search {
	rules := slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return r.Pattern == "" && !r.Backups })
	s := &search{
		patterns: policy.Patterns{System: policy.Linux, Rules: rules}, watcher: watcher, matches: map[string]bool{},
		widest: policy.Policy{System: policy.Linux}, known: map[policy.Rule]bool{},
	}
	s.widen(p)
	return s
}

// widen returns the paths that a policy may be the first to open. The caller must give them to update.
func (s *search) widen(p *policy.Policy) (opened []string) {
	if p == s.last {
		return nil
	}
	s.last = p
	for _, r := range slices.Concat(p.Rules, p.Grants) {
		if r.Path == "" || s.known[r] {
			continue
		}
		s.known[r] = true
		s.widest.Rules = append(s.widest.Rules, r)
		if r.Widens() {
			opened = append(opened, r.Path)
		}
	}
	if len(opened) > 0 || s.outline == nil {
		s.outline = s.widest.Outline(policy.Command)
	}
	return opened
}

// entries watches a directory before it reads it, so that a new entry is either read or reported.
func (s *search) entries(dir string) ([]fs.DirEntry, error) {
	if !s.outline.Closed(dir) {
		s.watcher.Search(dir)
		return safefile.ReadDir(dir)
	}
	for _, name := range s.outline.Entries(dir) {
		s.watcher.Add(name)
	}
	return safefile.Existing(s.outline.Entries(dir)), nil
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
			entries, readErr := s.entries(dir)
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
