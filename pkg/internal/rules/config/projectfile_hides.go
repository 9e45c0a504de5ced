package config

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// A session can write the project's file, so a hide must not end merely because that file has changed.

// version returns a project's file as it is with some content. One that is broken has no values.
func version(m compile.Machine, path string, content []byte) *ProjectFile {
	f := &ProjectFile{Path: path, Content: content}
	f.values, _ = parseProjectFile(content, filepath.Dir(path))
	_ = f.readTrust(m) // Without its record, nothing is trusted.
	return f
}

func isHide(v Value) bool {
	return grant.Kind(v.Key) == grant.Hide || (grant.Kind(v.Key) == grant.Preset && v.Text == dotenv.Preset)
}

// lostHides returns the hides that an earlier version had in force, and that the file no longer lists. now may be nil.
func lostHides(m compile.Machine, project string, earlier, now *ProjectFile) (lost []Value, err error) {
	for _, v := range earlier.values {
		if isHide(v) && (now == nil || (!now.Trusted && !slices.Contains(now.values, v))) {
			applied, _, failure := earlier.inForce(m, project, v)
			lost, err = append(lost, applied...), cmp.Or(err, failure)
		}
	}
	return lost, err
}

// LiftsHides reports whether a change is to a project's file, and takes a hide out of it.
func LiftsHides(m compile.Machine, c held.Change) bool {
	if filepath.Base(c.Path) != ProjectFileName || c.Before == nil {
		return false
	}
	var now *ProjectFile
	if c.After != nil {
		now = version(m, c.Path, c.After.Data)
	}
	lost, err := lostHides(m, filepath.Dir(c.Path), version(m, c.Path, c.Before.Data), now)
	return len(lost) > 0 || err != nil
}

// IsTrusted reports whether a change is to a project's file, and the user trusts the new content.
func IsTrusted(m compile.Machine, c held.Change) bool {
	return filepath.Base(c.Path) == ProjectFileName && c.After != nil && len(c.After.Data) > 0 && version(m, c.Path, c.After.Data).Trusted
}

// keepHides adds the hides that have left a project's file during a session, until the user accepts that. now may be nil.
func (s *Settings) keepHides(m compile.Machine, project, path string, now *ProjectFile) error {
	versions, err := held.Store{State: m.StateDir()}.Earlier(project, path)
	var kept []Value
	var names []string
	for _, content := range versions {
		if now != nil && bytes.Equal(content, now.Content) {
			continue
		}
		lost, failure := lostHides(m, project, version(m, path, content), now)
		err = cmp.Or(err, failure)
		for _, v := range lost {
			if !slices.Contains(kept, v) {
				kept = append(kept, v)
				names = append(names, v.Key+": "+ui.Tilde(v.Text, m.Home))
			}
		}
	}
	if len(kept) > 0 {
		s.merge(scope{file: path, values: kept}, nil)
		note := ui.Notef("these left %s during a session, and stay in force until you accept that: %s", ui.Tilde(path, m.Home), strings.Join(names, "; "))
		s.untrusted = append(s.untrusted, note.Hint("nd7 approve"))
	}
	return err
}
