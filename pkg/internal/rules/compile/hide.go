package compile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// maxMatches bounds what the patterns can match at the start. On Linux each match is a mount.
const maxMatches = 5000

const patternForms = "a pattern is NAME, DIR/NAME or DIR/**/NAME, with a * or ? only in NAME, as in certs/**/*.{pem,key}"

var (
	// notOnePath matches what is more likely a mistake than a path that has yet to appear.
	notOnePath = lazy.Regexp(`[*?{}\[\]]|[,;]$|\s-?~?/|/\$`)
	// notOnePattern matches a list of patterns.
	notOnePattern = lazy.Regexp(`^[^{]*,|,[^}]*$|;|\s\*\.`)
)

// hide hides what the user has named: a path, a pattern, or both if a file has a pattern's name.
// A file must not keep a pattern from applying, since a session or a repository could have put it there.
func (b *builder) hide(l Layer, value string) error {
	name, isPattern := value, grant.IsPattern(value)
	if isPattern {
		name = strings.Replace(value, "/"+policy.AnyDepth, "/", 1)
	}
	_, err := b.existing(name)
	if isPattern {
		patternErr := b.hidePattern(l, value)
		if err != nil {
			return patternErr
		}
		if patternErr == nil && name == value {
			b.Warnings = append(b.Warnings, ui.Notef("%s is a file's name and a pattern, so both are hidden; for only that name, write %s", name, fnmatch.Quote(filepath.Base(name))))
		}
	}
	if errors.Is(err, fs.ErrNotExist) && notOnePath().MatchString(name) {
		return fmt.Errorf("hide: %w, and looks like a pattern or a list; give one to an entry; %s", err, patternForms)
	}
	if err != nil && !b.warnIfMissing(l, err, "it will be hidden if it appears") {
		return err
	}
	b.guard(policy.Rule{Kind: policy.Hide, Path: name, Source: l.Source})
	return nil
}

// hidePattern takes the directory of a pattern literally. A pattern with none applies anywhere in the project's repository.
func (b *builder) hidePattern(l Layer, value string) error {
	dir, name := filepath.Split(strings.TrimRight(value, "/"))
	if _, err := fnmatch.Parse(name); err != nil {
		return fmt.Errorf("hide: %w", err)
	}
	if notOnePattern().MatchString(name) {
		return fmt.Errorf("hide: %s looks like a list; give one to an entry, or write it as in *.{pem,key}", value)
	}
	if dir == "" || filepath.Base(dir)+"/" == policy.AnyDepth {
		dir = cmp.Or(strings.TrimSuffix(dir, policy.AnyDepth), b.projectTop())
		name = policy.AnyDepth + name
	}
	to, err := b.existing(dir)
	if errors.Is(err, fs.ErrNotExist) && notOnePath().MatchString(dir) {
		return fmt.Errorf("hide: %s has a wildcard in a directory's name; %s", value, patternForms)
	}
	if err != nil && !b.warnIfMissing(l, err, "the pattern will apply if it appears") {
		return err
	}
	b.addPattern(patternRule(name, l.Source), to)
	return nil
}

// patternRule leaves git's own files alone, since git takes a ref that it cannot read for a broken one.
func patternRule(pattern string, source policy.Source) policy.Rule {
	return policy.Rule{Kind: policy.Hide, Pattern: pattern, Prune: ".git", Backups: true, Source: source}
}

func (b *builder) addPattern(r policy.Rule, dir resolved) {
	b.guardResolved(r, dir)
	r.Path = dir.real
	b.unsearched = append(b.unsearched, r)
}

// hideDotenv also names the two usual files, so that they look empty and give no error if they appear later.
func (b *builder) hideDotenv() {
	r := dotenvRule(b.projectTop())
	b.addPattern(r, resolved{real: r.Path})
	for _, name := range []string{".env", ".env.local"} {
		b.hideFile(filepath.Join(b.Policy.Project, name), r.Source)
		b.matched = append(b.matched, filepath.Join(b.Policy.Project, name))
	}
}

func dotenvRule(dir string) policy.Rule {
	r := dotenv.Rule(dir)
	r.Backups = true
	return r
}

// projectTop returns the top of all that a session sees around its project.
func (b *builder) projectTop() string { return b.Top(cmp.Or(b.Policy.Project, b.Dir)) }

// HiddenByDotenv returns the real paths of the files that the preset dotenv would hide in a project,
// and the directories that may hold more, but cannot be listed.
func (m Machine) HiddenByDotenv(project string) (files, unlisted []string, err error) {
	b := &builder{Machine: m, Result: Result{Policy: policy.Policy{System: m.System}}, unsearched: []policy.Rule{dotenvRule(m.Top(project))}}
	err = b.nameMatches()
	for _, name := range b.matched {
		files = append(files, m.Real(name))
	}
	return files, b.unlisted, err
}

// nameMatches gives a rule of its own to each present match of the rules that have not been searched.
// With it, the directories above the match stay in place, git is checked for it, and a symlink hides its target.
// It reads no directory that is closed or will be. The rules that reach one stay unsearched, since more of it may be shown later.
func (b *builder) nameMatches() (err error) {
	type match struct {
		rule *policy.Rule
		path string
	}
	var matches []match
	var unfinished []policy.Rule
	directories := 0
	outline := b.outline()
	policy.Patterns{System: b.System, Rules: b.unsearched}.Walk("/", func(dir string, in policy.Patterns) (subdirs []string) {
		directories++
		if directories > glob.MaxDirectories {
			err = fmt.Errorf("%s reaches more than %d directories: begin it at a deeper one", in.Rules[0].Target(), glob.MaxDirectories)
		}
		if err != nil {
			return nil
		}
		var readErr error
		entries := safefile.Existing(outline.Entries(dir))
		if outline.Closed(dir) {
			unfinished = append(unfinished, in.Rules...)
		} else {
			entries, readErr = os.ReadDir(dir)
		}
		if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) && in.Rules[0].Pattern != "" {
			b.Warnings = append(b.Warnings, ui.Notef("%s may have missed a file: %v", in.Rules[0].Target(), readErr))
			b.unlisted = append(b.unlisted, dir)
		}
		for _, e := range entries {
			if e.IsDir() {
				subdirs = append(subdirs, e.Name())
			}
			if r := in.Match(e.Name(), e.Type()&^fs.ModeSymlink); r != nil {
				matches = append(matches, match{r, filepath.Join(dir, e.Name())})
			}
		}
		return subdirs
	})
	b.unsearched = slices.DeleteFunc(b.unsearched, func(r policy.Rule) bool { return !slices.Contains(unfinished, r) })
	if len(matches) > maxMatches {
		return fmt.Errorf("%s matches more than %d files: hide the directories that hold them", matches[len(matches)/2].rule.Target(), maxMatches)
	}
	for _, m := range matches {
		if b.nameMatch(*m.rule, m.path) {
			b.matched = append(b.matched, m.path)
		}
	}
	return err
}

// outline returns that of the policy so far, with the home directory closed if it will be.
func (b *builder) outline() *policy.Outline {
	p := b.Policy
	if b.closesHome() {
		p.Rules = b.withClosedHome(p.Rules)
	}
	return p.Outline(policy.Command)
}

// nameMatch reports whether it has added a rule. One that it leaves out is still hidden by the pattern.
func (b *builder) nameMatch(r policy.Rule, name string) bool {
	to := b.resolve(name)
	if len(to.links) > 0 {
		// A link with the name of a backup says nothing about its target.
		r.Backups = false
		info, err := os.Stat(to.real)
		if r.Match(b.System, name, err == nil && info.IsDir()) == "" || !b.canGuard(to.real) {
			return false
		}
	}
	if policy.CheckPath(to.real) != nil || b.Policy.Access(policy.Floor, to.real) == policy.Own {
		return false
	}
	b.guardResolved(policy.Rule{Kind: policy.Hide, Source: r.Source}, to)
	return true
}

// hideBackups hides the copies that editors leave beside a hidden path. A copy of a directory
// counts only for the credentials that nd7 itself hides, as in ~/.ssh.old.
func (b *builder) hideBackups() error {
	outline := b.outline()
	for i, r := range b.Policy.Rules {
		if r.Kind != policy.Hide || r.Pattern != "" || r.Source == policy.FromWorkspace || slices.Contains(b.matched, r.Path) {
			continue
		}
		_, fromPreset := r.Source.Preset()
		builtIn := fromPreset || r.Source == policy.FromCore
		if !builtIn && isDir(r.Path) {
			continue
		}
		r.Backups, r.FilesOnly = true, !builtIn
		b.unsearched = append(b.unsearched, r)
		// macOS compiles the profile for each command, so it gets no regular expression for each of a hundred credentials.
		// In a closed directory it needs none until a grant opens that.
		if !builtIn || !b.backend().Profiles || outline.Closed(filepath.Dir(r.Path)) {
			b.Policy.Rules[i] = r
		}
	}
	return b.nameMatches()
}
