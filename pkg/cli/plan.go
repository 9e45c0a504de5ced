package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Limits on a plan. They never leave out what it removes, and do not apply to a dry run.
const (
	maxPlanLines = 40
	// maxSingleLines is how many files of one directory get a line each.
	maxSingleLines = 3
	maxNamesWidth  = 100
)

// planLine is one line of a plan.
type planLine struct{ verb, text string }

const (
	verbRemove = "remove"
	verbLeave  = "leave"
)

// ownerWords follow a verb such as "changed".
var ownerWords = map[checkpoint.Owner]string{
	checkpoint.BySession: "by the session", checkpoint.ByUser: "by you", checkpoint.Later: "after the session ended",
	checkpoint.Uncertain: "by the session or by someone else", checkpoint.ByOther: "by another session",
	checkpoint.ByRunning: "by another session, which still runs", checkpoint.ByUndo: "by an undo",
	checkpoint.WithCheckout: "by the session, and goes with the branch, merge or rebase that stays",
}

func (o *undoOptions) printPlan(h *history, plan checkpoint.Plan) {
	title := fmt.Sprintf("%s to checkpoint %d of %s, %s:", ui.Tilde(h.project, h.Home), plan.Target.Number, showTime(plan.Target.Time), describeOccasion(plan.Target))
	h.printPlan(title, slices.Concat(h.describeSteps(plan, o.dryRun), h.describeLeft(plan, o.dryRun)))
}

func (s Streams) printPlan(title string, lines []planLine) {
	out := bufio.NewWriter(s.Out)
	defer out.Flush() //nolint:errcheck // The question follows, on the other stream.
	fmt.Fprintln(out, ui.Escape(title))
	for _, line := range lines {
		fmt.Fprintf(out, "  %-8s %s\n", line.verb, ui.Escape(line.text))
	}
}

// item is a path, with what is done to it and a remark on that.
type item struct {
	verb, name, remark string
	// files is the number of those in a directory that comes or goes whole.
	files int
}

func (i item) line() planLine {
	text := i.name
	if i.files > 0 {
		text += " (" + ui.Count(i.files, "file") + ")"
	}
	return planLine{i.verb, text + i.remark}
}

// describeSteps returns the lines for what a plan changes.
func (h *history) describeSteps(plan checkpoint.Plan, whole bool) []planLine {
	verbs := map[checkpoint.How]string{checkpoint.Added: verbRemove, checkpoint.Changed: "revert", checkpoint.Deleted: "restore"}
	var items []item
	var toolsDirs []string
	// around has the item for each directory that comes or goes, and for each below that.
	around := map[string]int{}
	counts := map[string]map[string]int{}
	for _, step := range plan.Steps {
		next := item{verb: verbs[step.How()], name: h.name(step.Change)}
		outer, inside := around[filepath.Dir(step.Path)]
		// What git and other tools keep in their own directories is only counted.
		tools := step.GitDir
		if !whole {
			tools = cmp.Or(step.GitDir, step.Rebuildable)
		}
		switch {
		case inside && (!whole || step.GitDir != ""):
			if step.OfFile() {
				items[outer].files++
			} else {
				around[step.Path] = outer
			}
			continue
		case step.KeepAs != "":
			next.verb, next.remark = "restore", ", after renaming what is there to "+filepath.Base(step.KeepAs)
		case tools != "" && (step.Path != tools || step.How() == checkpoint.Changed):
			if counts[tools] == nil {
				counts[tools], toolsDirs = map[string]int{}, append(toolsDirs, tools)
			}
			if step.OfFile() {
				counts[tools][next.verb]++
			}
			continue
		case step.Keeps != "" && step.OfFile():
			next.remark = ", but keep what was changed " + ownerWords[step.Keeps]
		case !step.OfFile() && step.How() != checkpoint.Changed:
			around[step.Path] = len(items)
		}
		items = append(items, next)
	}
	lines := group(items, whole)
	for _, dir := range toolsDirs {
		n := counts[dir]
		files := ui.Count(n["revert"]+n["restore"]+n[verbRemove], "file")
		if n[verbRemove] > 0 {
			files += fmt.Sprintf(", %d to be removed", n[verbRemove])
		}
		if len(n) > 0 {
			lines = append(lines, planLine{"revert", fmt.Sprintf("%s/ (%s)", h.relative(dir), files)})
		}
	}
	var refs []planLine
	for _, c := range plan.Git {
		if !c.Stays {
			refs = append(refs, h.describeGit(plan, c))
		}
	}
	return append(lines, shorten(refs, whole)...)
}

// describeLeft returns the lines for what a plan leaves. The session's changes come first.
func (h *history) describeLeft(plan checkpoint.Plan, whole bool) []planLine {
	var sessions, others []item
	for _, left := range plan.Left {
		next := item{verb: verbLeave, name: h.name(left.Change), remark: reasonToLeave(left.Owner, left.Why)}
		if left.Why != "" || left.Owner == checkpoint.Uncertain {
			sessions = append(sessions, next)
		} else {
			others = append(others, next)
		}
	}
	var refs []planLine
	for _, c := range plan.Git {
		if c.Stays {
			refs = append(refs, h.describeGit(plan, c))
		}
	}
	return slices.Concat(group(sessions, whole), shorten(refs, whole), group(others, whole))
}

func reasonToLeave(owner checkpoint.Owner, why string) string {
	switch {
	case why != "":
		return strings.TrimSpace(": " + why + " " + ownerWords[owner])
	case owner == checkpoint.Uncertain:
		return ": it is uncertain, and may be the session's work"
	case owner != "":
		return ": it was changed " + ownerWords[owner]
	}
	return ": it is new"
}

// group puts the files of one directory together, where the same is done to many.
func group(items []item, whole bool) (lines []planLine) {
	type key struct{ verb, dir, remark string }
	keyOf := func(i item) key { return key{i.verb, filepath.Dir(strings.TrimSuffix(i.name, "/")) + "/", i.remark} }
	groups := map[key][]item{}
	for _, i := range items {
		groups[keyOf(i)] = append(groups[keyOf(i)], i)
	}
	for _, i := range items {
		k := keyOf(i)
		switch members := groups[k]; {
		case whole || (len(members) > 0 && len(members) <= maxSingleLines):
			lines = append(lines, i.line())
		case len(members) > 0:
			lines = append(lines, listNames(k.dir, members)...)
			delete(groups, k)
		}
	}
	return shorten(lines, whole)
}

// listNames lists some entries of a directory on one line. What is removed gets as many lines as it needs.
func listNames(dir string, items []item) (lines []planLine) {
	var names []string
	width, remark := 0, strings.NewReplacer(": it ", "; each ", ": ", "; ").Replace(items[0].remark)
	flush := func() {
		lines = append(lines, planLine{items[0].verb, fmt.Sprintf("in %s: %s%s", dir, strings.Join(names, ", "), remark)})
		names, width = nil, 0
	}
	for n, i := range items {
		name := item{name: strings.TrimPrefix(i.name, dir), files: i.files}.line().text
		if width += len(name) + len(", "); width > maxNamesWidth && len(names) > 0 {
			if i.verb != verbRemove {
				names = append(names, fmt.Sprintf("and %d more", len(items)-n))
				break
			}
			flush()
			width = len(name)
		}
		names = append(names, name)
	}
	flush()
	return lines
}

// shorten drops the lines beyond a limit, but none that removes something.
func shorten(lines []planLine, whole bool) []planLine {
	others := 0
	lines = slices.DeleteFunc(lines, func(line planLine) bool {
		if line.verb != verbRemove && !whole {
			others++
		}
		return line.verb != verbRemove && others > maxPlanLines
	})
	if others > maxPlanLines {
		lines = append(lines, planLine{"", fmt.Sprintf("and %d more lines, none of which removes anything; --dry-run lists them", others-maxPlanLines)})
	}
	return lines
}

func (h *history) describeGit(plan checkpoint.Plan, c checkpoint.GitChange) planLine {
	words := strings.NewReplacer("ref: refs/heads/", "", "refs/heads/", "branch ", "refs/tags/", "tag ", "refs/stash", "stash entry")
	value := func(target string) string {
		if strings.HasPrefix(target, "ref:") {
			return words.Replace(target)
		}
		return fmt.Sprintf("%.10s", target)
	}
	name, place := words.Replace(c.Name), ""
	if shared := c.GitDir == plan.Now.GitDir && strings.HasPrefix(c.Name, "refs/"); c.Name != "" && !shared && c.Root != plan.Now.Repository {
		place = " in " + h.relative(cmp.Or(c.Root, c.GitDir))
	}
	switch {
	case c.Name == "":
		name = "the git directory " + h.relative(c.GitDir)
	case c.Name == "index" && c.Count > 0:
		name = "what is staged for " + ui.Count(c.Count, "file")
	case c.Name == "objects":
		name = "the loss of " + ui.Count(c.Count, "file") + " with git's objects, as by git gc"
	case c.Name == "index":
		name = "the index"
	}
	name += place
	switch at := value(cmp.Or(c.To, c.From)); {
	case c.Stays && c.To != "":
		return planLine{verbLeave, name + reasonToLeave(c.Owner, c.Why) + "; it was at " + at}
	case c.Stays && at != "":
		return planLine{verbLeave, name + ", at " + at + reasonToLeave(c.Owner, c.Why)}
	case c.Stays:
		return planLine{verbLeave, name + reasonToLeave(c.Owner, c.Why)}
	case c.Name == "":
		return planLine{"restore", name + ", whole"}
	case c.Name == "index":
		return planLine{"revert", name}
	case c.To == "":
		return planLine{verbRemove, name + ", at " + at + ", which an undo has restored"}
	case c.From == "":
		return planLine{"restore", name + ", at " + at}
	}
	return planLine{"revert", fmt.Sprintf("%s, from %s to %s", name, value(c.From), value(c.To))}
}
