package e2e

import (
	"testing"
)

func TestOnlyDataLeavesClaudesDirectory(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.claude/notes/mine.md", "mine")
	w.Write("~/.claude/jobs/old/state.json", "{}")
	w.Write("~/.claude/history.jsonl", "old\n")
	w.Write("~/.claude/hidden/key", secret)
	s := w.Start("--hide", "~/.claude/hidden")
	for _, do := range s.Profiles() {
		do("cd ~/.claude; mkdir -p jobs/new future projects/p plans; echo x | tee jobs/new/state.json future/run.sh projects/p/t.jsonl plans/a.md").OK()
		do("cd ~/.claude; cat notes/mine.md; ls jobs").OK().Prints("minenew\n")
		do("echo x > ~/.claude/notes/mine.md").Refused()
		do("cat ~/.claude/hidden/key").Hidden(w.Path("~/.claude/hidden/key"))
	}
	s.Command("cd ~/.claude; echo new >> history.jsonl; echo wanted > CLAUDE.md").OK()
	s.End().OK().Says("created ~/.claude/CLAUDE.md", "kept as").Lacks("future", "hooks")
	w.Sh("cat ~/.nd7/kept/*/CLAUDE.md").Prints("wanted\n")
	w.Absent("~/.claude/jobs/new", "~/.claude/future", "~/.claude/CLAUDE.md")
	w.Holds("~/.claude/projects/p/t.jsonl", "x\n")
	w.Holds("~/.claude/plans/a.md", "x\n")
	w.Holds("~/.claude/history.jsonl", "old\nnew\n")
	w.Holds("~/.claude/notes/mine.md", "mine")
}

// This is also how macOS works, which has no private directories.
func TestUnknownEntriesOfASharedDirectoryAreReported(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{{"--reduced"}, {"--write", "~/.claude"}} {
		t.Run(flags[0], func(t *testing.T) {
			w := newWorkspace(t)
			w.Mkdir("~/.claude")
			w.Run("cd ~/.claude; mkdir future projects; touch future/run.sh projects/t.jsonl", flags...).OK().
				Says("created: ~/.claude/future/run.sh").Lacks("t.jsonl")
		})
	}
}
