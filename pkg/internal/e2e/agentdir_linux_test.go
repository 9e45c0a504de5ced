package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestOnlyDataLeavesClaudesDirectory(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.claude/notes/mine.md", "mine")
	w.Write("~/.claude/jobs/old/state.json", "{}")
	w.Write("~/.claude/history.jsonl", "old\n")
	w.Write("~/.claude/hidden/key", secret)
	s := w.Start("--without", "home", "--hide", "~/.claude/hidden")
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

func TestUnknownEntriesOfASharedDirectoryAreReported(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/.claude")
	w.Run("cd ~/.claude; mkdir future projects; touch future/run.sh projects/t.jsonl", "--write", "~/.claude").OK().
		Says("created: ~/.claude/future/run.sh").Lacks("t.jsonl")
}

func TestTheReducedModeSharesOnlyData(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.claude/shell-snapshots/theirs.sh", "theirs")
	w.Write("~/.claude/hooks/mine", "mine")
	for _, flags := range [][]string{{"--reduced"}, {"--reduced", "--without", "home"}} {
		s := w.Start(flags...)
		s.Command("cd $CLAUDE_CONFIG_DIR; mkdir future; echo new > plans/a.md; cat hooks/mine").OK().Prints("mine")
		for _, file := range []string{"~/.claude/shell-snapshots/theirs.sh", "$CLAUDE_CONFIG_DIR/hooks/mine", "~/.claude/new"} {
			s.Command("echo planted >> " + file).Refused()
		}
		s.End().OK()
		w.Holds("~/.claude/plans/a.md", "new\n")
		w.Sh("rm ~/.claude/plans/a.md; find ~ -name future -o -name 'nd7-own-*'").Prints("")
	}
}

func TestAnUnknownEntryShowsIfTheSettingsNameIt(t *testing.T) {
	eachBackEnd(t, func(w *harness.Workspace, flags ...string) {
		w.Write("~/.claude/settings.json", `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "sh ~/.claude/guards/bin/check.sh"}]}]}}`)
		w.Write("~/.claude/guards/bin/check.sh", "check\n")
		w.Write("~/.claude/guards/lib.sh", "library\n")
		w.Write("~/.claude/CLAUDE.md", "@style.md\n")
		w.Write("~/.claude/style.md", "style\n")
		w.Write("~/.claude/remote-settings.json", "managed\n")
		w.Write("~/.claude/notes.md", secret)
		w.Run(inClaudes+"cat guards/bin/check.sh ~/.claude/guards/lib.sh style.md remote-settings.json notes.md ~/.claude/notes.md", flags...).Prints("check\nlibrary\nstyle\nmanaged\n")
	})
}
