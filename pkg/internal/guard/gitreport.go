package guard

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// finish merges for the last time, and says what has become of each config.
func (g *gitConfigs) finish() {
	for _, c := range g.copies {
		name := g.name(c.Real)
		g.save(c.Copy)
		g.reportChanges(c)
		actual, private := c.Contents()
		if shown := c.view(actual); !bytes.Equal(shown, private) {
			if unsaved, _ := c.filter.Merge(shown, private, shown); len(unsaved.HeldBack) > 0 { // An error has been reported.
				g.Print(g.logged(notHarmless, name, listKeys(unsaved.HeldBack)).Hint("if you want one, set it with `git config`, or run the tool that set it outside nd7"))
			}
		}
		if len(c.overruled) > 0 {
			g.Print(g.logged("these keys in %s changed both inside and outside the session, and the outside value was kept: %s", name, listKeys(c.overruled)))
		}
	}
}

// reportChanges compares the user's file with what it was, whoever wrote it. While the
// user's git holds config.lock, a session can add to that, and git then renames it to config.
func (g *gitConfigs) reportChanges(c *gitConfig) {
	name := g.name(c.Real)
	last, err := safefile.Read(c.Real, git.MaxConfigSize)
	if bytes.Equal(last, c.first) || !safefile.Exists(c.Real) {
		return
	}
	changed, mergeErr := c.filter.Merge(c.first, last, c.first)
	if err = cmp.Or(err, mergeErr); err != nil {
		g.Print(g.logged("%s changed during the session, and nd7 cannot tell how (%v); look at it before you run git there", name, err))
	}
	if len(changed.HeldBack) > 0 {
		note := g.logged("these keys in %s changed during the session, and nd7 does not know them to be harmless: %s", name, show(changed.HeldBack, ", "))
		g.Print(note.Hint("if you did not change them, look at them before you run git there"))
	}
	// Neither list is ever cut short, or many changes could hide one.
	note := ui.Notef("the remotes in %s changed during the session; look at them before you fetch or push", name)
	slices.SortFunc(changed.URLs, func(a, b git.URLChange) int { return strings.Compare(a.Key, b.Key) })
	for _, change := range changed.URLs {
		line := change.Key + ": " + show(change.From, " ") + " -> " + show(change.To, " ")
		if change.Remote != "" && change.To == nil && safefile.Exists(filepath.Join(g.session.Project, change.Remote)) {
			line += "; git now takes that name for the directory in the project, and a push to it would run its hooks"
		}
		if show(change.From, " ") != strings.Join(change.From, " ") && change.From != nil {
			line += "; the old address had a login, which is no longer in the config"
		}
		if slices.Equal(change.To, []string{git.StandInURL}) {
			line += "; it stands in for the unsaved remote of a partial fetch. To let git fetch the omitted objects, run `git remote set-url " + git.StandInRemote + " URL`"
		}
		_ = g.logged("%s changed: %s", name, line) // The note shows it.
		note = note.Hint(line)
	}
	if len(note.Hints) > 0 {
		g.Print(note)
	}
}

// show joins URLs or keys, without the credentials that the user may have put in a URL. A key can be named after one.
func show(texts []string, separator string) string {
	var shown []string
	for _, text := range texts {
		shown = append(shown, redact.URLs(text))
	}
	return cmp.Or(strings.Join(shown, separator), "(none)")
}

func listKeys(keys []string) string {
	if len(keys) > maxListed {
		keys = append(keys[:maxListed:maxListed], "and more")
	}
	return show(keys, ", ")
}
