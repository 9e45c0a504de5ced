package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// withoutTrust returns the values of an untrusted file that apply, and fills in f.Ignored and f.shownDotenvs.
func (s *Settings) withoutTrust(m compile.Machine, project string, f *ProjectFile) (kept []Value, err error) {
	for _, v := range f.values {
		applied, shown, err := f.inForce(m, project, v)
		if err != nil {
			return nil, err
		}
		kept = append(kept, applied...)
		f.shownDotenvs = append(f.shownDotenvs, shown...)
		if !slices.Contains(applied, v) && v.Text != s.merged.GetString(v.Key) {
			f.Ignored = append(f.Ignored, Value{Key: v.Key, Text: v.Text, File: f.Path, Ignored: true})
		}
	}
	return kept, nil
}

// inForce returns what applies of one of the file's values, and the files that its preset dotenv hides only with trust.
//
// Without trust a file may only hide the repository's .env files. The user's own guards, such as a hook or a setting
// of npm's, run inside the session, so any other limit can take away a file, a program or a server that one of them needs.
func (f *ProjectFile) inForce(m compile.Machine, project string, v Value) (applied []Value, shown []string, err error) {
	switch {
	case f.Trusted, slices.Contains(f.pinnedHides, v):
		return []Value{v}, nil, nil
	case !isHide(v):
		return nil, nil, nil
	case grant.Kind(v.Key) == grant.Preset:
		return f.untrustedDotenv(m, project, v)
	case !grant.IsPattern(v.Text) && isDotenv(m.Top(filepath.Dir(f.Path)), m.Real(v.Text)):
		return []Value{v}, nil, nil
	}
	return nil, nil, nil
}

// untrustedDotenv is inForce for the preset dotenv. If that finds a file which needs trust, the others are hidden one by one.
func (f *ProjectFile) untrustedDotenv(m compile.Machine, project string, preset Value) (applied []Value, shown []string, err error) {
	top := m.Top(filepath.Dir(f.Path))
	files, unlisted, err := m.HiddenByDotenv(project)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	hidden := slices.DeleteFunc(unlisted, func(dir string) bool { return !isPlain(top, dir) })
	for _, file := range files {
		if isDotenv(top, file) {
			hidden = append(hidden, file)
		} else {
			shown = append(shown, file)
		}
	}
	if len(shown) == 0 {
		return []Value{preset}, nil, nil
	}
	// A session can make a file that needs trust, so such a file must not expose the others.
	for _, path := range hidden {
		if grant.IsPattern(path) {
			shown = append(shown, path)
		} else {
			applied = append(applied, Value{Key: string(grant.Hide), Text: path})
		}
	}
	return applied, shown, nil
}

// isDotenv reports whether a real path is a .env file or its backup in a plain directory, or would be one.
func isDotenv(top, path string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if !isPlain(top, dir) || (!dotenv.Matches(name) && !backupfile.Of(name, dotenv.Matches)) {
		return false
	}
	info, err := os.Lstat(path)
	return err != nil || !info.IsDir()
}

// isPlain reports whether a directory is top, or is below it by no name that begins with a dot. Such a directory holds a tool's settings.
func isPlain(top, dir string) bool {
	below, found := strings.CutPrefix(dir+"/", top+"/")
	return found && !strings.Contains("/"+below, "/.")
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
	if values[string(grant.Hide)] != nil {
		exposed = ", and the session can read what those would hide"
	}
	if len(f.shownDotenvs) > 0 {
		var shown []string
		for _, path := range f.shownDotenvs {
			shown = append(shown, ui.Tilde(path, home))
		}
		exposed += "; it hides the .env files that exist now, but for " + strings.Join(ui.Shorten(shown, mostValues), ", ")
	}
	note := ui.Notef("%s %s, so nd7 ignores these of its settings (%s)%s; to review it, run `nd7 trust`", ui.Tilde(f.Path, home), state, strings.Join(ignored, "; "), exposed)
	difference := f.Difference()
	return note.Hint(difference[:min(len(difference), mostLines)]...)
}
