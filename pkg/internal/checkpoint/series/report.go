package series

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// DescribeSkips names the first few paths that a checkpoint does not hold.
func DescribeSkips(c *checkpoint.Checkpoint, most int) string {
	var names []string
	for _, skip := range c.Skips[:min(len(c.Skips), most)] {
		names = append(names, fmt.Sprintf("%s (%s)", strings.TrimPrefix(skip.Path, c.Project()+"/"), skip.Why()))
	}
	if c.SkipCount > len(names) {
		names = append(names, fmt.Sprintf("%d more", c.SkipCount-len(names)))
	}
	return strings.Join(names, ", ")
}

// Finish takes the last checkpoint, and says what has changed.
func (c *Series) Finish() {
	if c == nil || c.stop == nil {
		return
	}
	c.stop()
	c.report.Print(c.failure...)
	store, last, err := c.takeInForeground(checkpoint.End, checkpoint.ScanOptions{Scope: c.laterScope(), Base: c.first, Limit: c.limits.Size, LastResort: true})
	if err != nil {
		c.report.Print(c.report.Logged("the last checkpoint was not taken, though `nd7 undo` can still restore the first: " + ui.AsNote(err).Text))
		return
	}
	defer store.Close()
	summary, err := store.Summarize(context.Background(), c.Review(store.SessionOf(last)), c.first, last, ConfinedGit(c.Session))
	if err != nil {
		c.report.Printf("cannot tell what the session has changed: %v", err)
		return
	}
	choice := c.choice(store)
	if summary.Counts != (checkpoint.Counts{}) && !c.quiet {
		c.report.Printf("%s; see `nd7 diff%[2]s`, or `nd7 undo%[2]s`", DescribeCounts(summary.Counts), choice)
	}
	// The session can create a name that a pattern hides, and such a file can run later, as a .env file does.
	if len(summary.NewHidden) > 0 {
		c.report.Printf("new and hidden, so `nd7 diff` and `nd7 undo` leave them out: %s", c.someNames(summary.NewHidden))
	}
	if summary.Unchecked != nil {
		c.report.Printf("cannot tell whether the session has lost commits or uncommitted changes: %v", summary.Unchecked)
	}
	switch losses := c.describeLosses(summary); {
	case losses == "":
	case summary.Remedy == checkpoint.PlainUndo:
		c.report.Printf("warning: the session has lost %s; `nd7 undo%s` restores them", losses, choice)
	case summary.Remedy == checkpoint.UndoAll:
		what := "` restores them, and takes back your own changes during the session too"
		if !summary.LostCommits && len(summary.LostFiles) <= shownNames {
			what = " " + shellword.Join(c.fromHere(summary.LostFiles)...) + "` restores them"
		}
		c.report.Printf("warning: the session has lost %s, unless that was you; `nd7 undo --all%s%s", losses, choice, what)
	default:
		c.report.Printf("warning: the session has lost %s, unless that was you; `nd7 undo --dry-run%s` shows which of them it can restore", losses, choice)
	}
	if len(summary.LostForGood) > 0 {
		c.report.Printf("warning: these have gone from their places, and no checkpoint holds them: %s", c.someNames(summary.LostForGood))
	}
}

// choice returns --session with a space before it, if diff and undo would otherwise
// act on another session that is running, or on the origin of this one's workspace.
func (c *Series) choice(store *checkpoint.Store) string {
	another := func(s checkpoint.Session) bool { return s[0].Session != c.ID && c.Runs(s[0]) }
	if c.System.Within(c.Project, c.WorkspacesDir()) || slices.ContainsFunc(store.Sessions(), another) {
		return fmt.Sprint(" --session ", c.PID)
	}
	return ""
}

// UndoPrune returns the command that brings back a linked work tree's directory in
// the repository, as the session last saw it. It returns "" if no checkpoint has that.
func (c *Series) UndoPrune(dir string) string {
	if c == nil {
		return ""
	}
	store, err := c.Checkpoints().Open(context.Background(), c.Project)
	if err != nil {
		return ""
	}
	defer store.Close()
	for _, taken := range slices.Backward(store.List()) {
		if taken.Session == c.ID && store.HoldsWorktree(taken, dir) {
			return fmt.Sprintf("nd7 undo%s --to %d %s", c.choice(store), taken.Number, shellword.Join(dir))
		}
	}
	return ""
}

// DescribeCounts words the counts of a comparison.
func DescribeCounts(c checkpoint.Counts) string {
	text := fmt.Sprintf("%s added, %d changed, %d deleted", ui.Count(c.Added, "file"), c.Changed, c.Deleted)
	if c.Git > 0 {
		text += ", and the git directory has changed"
	}
	return text
}

const shownNames = 3

// fromHere returns some paths as arguments of a command in the working directory.
func (c *Series) fromHere(paths []string) (names []string) {
	for _, path := range paths {
		if name, below := strings.CutPrefix(path, c.Real(c.Dir)+"/"); below && !strings.HasPrefix(name, "-") {
			path = name
		}
		names = append(names, path)
	}
	return names
}

// someNames lists the first few of some paths, from the project.
func (c *Series) someNames(paths []string) string {
	names := strings.ReplaceAll(strings.Join(paths[:min(len(paths), shownNames)], ", "), c.first.Project()+"/", "")
	if len(paths) > shownNames {
		names += ", and others"
	}
	return names
}

func (c *Series) describeLosses(s checkpoint.Summary) string {
	var losses []string
	if len(s.LostFiles) > 0 {
		losses = append(losses, "uncommitted changes ("+c.someNames(s.LostFiles)+")")
	}
	if s.LostCommits {
		losses = append(losses, "commits that a branch, a tag or the stash had")
	}
	return strings.Join(losses, " and ")
}
