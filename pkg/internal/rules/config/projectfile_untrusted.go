package config

import (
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
		applied := f.inForce(m, project, v)
		kept = append(kept, applied...)
		if !slices.Contains(applied, v) && v.Text != s.merged.GetString(v.Key) {
			f.Ignored = append(f.Ignored, Value{Key: v.Key, Text: v.Text, File: f.Path, Ignored: true})
		}
	}
	return kept
}

// inForce returns what applies of one of the file's values. Without trust a file may only hide the repository's
// .env files. The user's own guards, such as a hook or a setting of npm's, run inside the session, so any other
// limit can take away a file, a program or a server that one of them needs.
func (f *ProjectFile) inForce(m compile.Machine, project string, v Value) []Value {
	switch {
	case f.Trusted, slices.Contains(f.pinnedHides, v):
		return []Value{v}
	case !isHide(v):
		return nil
	}
	paths := []string{v.Text}
	if grant.Kind(v.Key) == grant.Preset {
		paths = m.HiddenByDotenv(project)
	}
	var harmless []Value
	top := m.Top(filepath.Dir(f.Path))
	for _, path := range paths {
		if !grant.IsPattern(path) && isDotenv(top, m.Real(path)) {
			harmless = append(harmless, Value{Key: string(grant.Hide), Text: path})
		}
	}
	if len(harmless) == len(paths) {
		return []Value{v}
	}
	// A session can make a file that needs trust, so such a file must not expose the others.
	return harmless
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
		exposed = ", and the session can read what only those would hide"
	}
	note := ui.Notef("%s %s, so nd7 ignores these of its settings (%s)%s; to review it, run `nd7 trust`", ui.Tilde(f.Path, home), state, strings.Join(ignored, "; "), exposed)
	difference := f.Difference()
	return note.Hint(difference[:min(len(difference), mostLines)]...)
}
