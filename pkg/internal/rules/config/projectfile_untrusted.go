package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// withoutTrust returns the values of an untrusted file that apply, and fills in f.Ignored.
func (s *Settings) withoutTrust(m compile.Machine, project string, f *ProjectFile) (kept []Value) {
	for _, v := range f.values {
		switch {
		case f.appliesUntrusted(m, project, v):
			kept = append(kept, v)
		case v.Text != s.merged.GetString(v.Key):
			f.Ignored = append(f.Ignored, Value{Key: v.Key, Text: v.Text, File: f.Path, Ignored: true})
		}
	}
	return kept
}

// appliesUntrusted reports whether a value needs no trust, or is a hide that the user has trusted in an earlier version.
func (f *ProjectFile) appliesUntrusted(m compile.Machine, project string, v Value) bool {
	dir := filepath.Dir(f.Path)
	return slices.Contains(f.pinnedHides, v) || onlyHidesDotenv(m, project, cmp.Or(m.RepositoryRoot(dir), dir), grant.Grant{Kind: grant.Kind(v.Key), Value: v.Text})
}

// onlyHidesDotenv reports whether all that a grant does is to hide .env files below top. An untrusted
// file may do nothing else. The user's own guards, such as a hook or a setting of npm's, run inside the
// session, so any other limit can take away a file, a program or a server that one of them needs.
func onlyHidesDotenv(m compile.Machine, project, top string, g grant.Grant) bool {
	switch {
	case g.Kind == grant.Hide:
		return !grant.IsPattern(g.Value) && isDotenv(top, m.Real(g.Value))
	case g.Kind == grant.Preset && g.Value == dotenv.Preset:
		return !slices.ContainsFunc(m.HiddenByDotenv(project), func(path string) bool { return !isDotenv(top, path) })
	}
	return false
}

// isDotenv reports whether a real path is a .env file below top, or would be one.
// A directory whose name begins with a dot holds a tool's settings, so a file in it does not count.
func isDotenv(top, path string) bool {
	name, below := strings.CutPrefix(path, top+"/")
	if !below || !dotenv.Matches(filepath.Base(name)) {
		return false
	}
	dirs := strings.Split(name, "/")
	if slices.ContainsFunc(dirs[:len(dirs)-1], func(dir string) bool { return strings.HasPrefix(dir, ".") }) {
		return false
	}
	info, err := os.Lstat(path)
	return err != nil || !info.IsDir()
}

// untrustedNote says what of a file is ignored. It names every key, however long the lists are.
func (f *ProjectFile) untrustedNote(home string) ui.Note {
	const mostValues, mostLines = 6, 24
	var keys []string
	values := map[string][]string{}
	for _, v := range f.Ignored {
		if values[v.Key] == nil {
			keys = append(keys, v.Key)
		}
		values[v.Key] = append(values[v.Key], ui.Tilde(v.Text, home))
	}
	var ignored []string
	for _, key := range keys {
		ignored = append(ignored, key+": "+strings.Join(ui.Shorten(values[key], mostValues), ", "))
	}
	state := "is not trusted"
	if f.Pinned != nil {
		state = "has changed since you trusted it"
	}
	exposed := ""
	if values[string(grant.Hide)] != nil || slices.Contains(values[string(grant.Preset)], dotenv.Preset) {
		exposed = ", and the session can read what those would hide"
	}
	note := ui.Notef("%s %s, so nd7 ignores these of its settings (%s)%s; to review it, run `nd7 trust`", ui.Tilde(f.Path, home), state, strings.Join(ignored, "; "), exposed)
	difference := f.Difference()
	return note.Hint(difference[:min(len(difference), mostLines)]...)
}
