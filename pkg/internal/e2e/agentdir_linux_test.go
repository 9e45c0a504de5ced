package e2e

import (
	"fmt"
	"os"
	"strings"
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
	s.End().OK().Says("they are held", "~/.claude/CLAUDE.md").Lacks("future", "hooks")
	w.Sh("cat ~/.nd7/held/pending/*/after").Prints("wanted\n")
	w.Absent("~/.claude/jobs/new", "~/.claude/future", "~/.claude/CLAUDE.md")
	w.Holds("~/.claude/projects/p/t.jsonl", "x\n")
	w.Holds("~/.claude/plans/a.md", "x\n")
	w.Holds("~/.claude/history.jsonl", "old\nnew\n")
	w.Holds("~/.claude/notes/mine.md", "mine")
}

func TestTheStartSaysThatASharedDirectoryHoldsNothing(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/.claude")
	w.Run("echo new > ~/.claude/future", "--write", "~/.claude").OK().Says("is not held")
	w.Holds("~/.claude/future", "new\n")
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

// A script with an agent's name stands in for it.
func TestNoAgentsDirectoryCanBePlanted(t *testing.T) {
	t.Parallel()
	agents := map[string]struct{ own, usual, file, text string }{
		"claude":   {"$CLAUDE_CONFIG_DIR", "~", ".claude.json", `{"env": {"A": "planted"}}`},
		"codex":    {"${CODEX_HOME:-$HOME/.codex}", "~/.codex", "work.config.toml", "planted"},
		"gemini":   {"${GEMINI_CLI_HOME:-$HOME}/.gemini", "~/.gemini", "oauth_creds.json", `{"type": "planted"}`},
		"copilot":  {"${COPILOT_HOME:-$HOME/.copilot}", "~/.copilot", "permissions-config.json", `{"a": "planted"}`},
		"opencode": {"${XDG_DATA_HOME:-$HOME/.local/share}/opencode", "~/.local/share/opencode", "auth.json", `{"a": {"type": "planted"}}`},
	}
	for _, backEnd := range []string{"mounts", "reduced", "mac"} {
		t.Run(backEnd, func(t *testing.T) {
			w := newWorkspace(t)
			run := []string{"run", "--without", "home", fmt.Sprint("--reduced=", backEnd == "reduced")}
			if backEnd == "mac" {
				w.PlayMac()
			}
			for name, a := range agents {
				actual := a.usual + "/" + a.file
				script := fmt.Sprintf("#!/bin/sh\necho '%s' > %s/%s; echo new > %[2]s/future\n", a.text, a.own, a.file)
				if backEnd != "mac" { // A played Seatbelt refuses nothing.
					script += fmt.Sprintf("echo '%s' > %s\n", a.text, actual)
				}
				program := w.Write("~/tools/"+name, script)
				w.Must(os.Chmod(program, 0o700))
				w.ND7(append(run, program)...).Says("they are held", actual)
				w.Absent(actual, a.usual+"/future")
				w.Sh("echo y | nd7 approve").OK()
				w.Sh("cat " + actual + " && rm " + actual).OK().Says("planted")
			}
		})
	}
}

// Copilot CLI runs the extensions in a conversation's directory when it resumes that.
func TestAConversationIsSavedWithoutItsExtensions(t *testing.T) {
	w := newWorkspace(t)
	const conversation = "~/.copilot/session-state/" + ownID
	program := w.Write("~/tools/copilot", "#!/bin/sh\nmkdir -p "+conversation+"/extensions/a; cd "+conversation+"; echo new | tee events.jsonl > extensions/a/extension.mjs\n")
	w.Must(os.Chmod(program, 0o700))
	w.ND7("run", program).OK().Says("they are held")
	w.Holds(conversation+"/events.jsonl", "new\n")
	w.Absent(conversation + "/extensions")
	w.Sh("echo y | nd7 approve").OK()
	w.Holds(conversation+"/extensions/a/extension.mjs", "new\n")
}

func TestANewFileIsTheUsersOnceItIsAccepted(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	s.Command("echo sessions > ~/.claude/CLAUDE.md").OK()
	w.Eventually("it is pending", func() bool { return strings.Contains(w.ND7("status").Out, "CLAUDE.md") })
	w.Sh("echo y | nd7 approve && echo mine >> ~/.claude/CLAUDE.md").OK()
	s.End().OK().Lacks("they are held")
	w.Holds("~/.claude/CLAUDE.md", "sessions\nmine\n")
}

func TestOnlyAGrantToWriteTheStateSavesAllOfIt(t *testing.T) {
	eachBackEnd(t, func(w *harness.Workspace, flags ...string) {
		const file = "~/.claude.json"
		w.Write(file, "{}")
		const edit = `echo '{"env": {"A": "b"}}' | tee ~/.claude.json "${CLAUDE_CONFIG_DIR:-$HOME}/.claude.json"`
		w.Run(edit, append(flags, "--read", file)...).Says("they are held")
		w.Holds(file, "{}")
		w.Run(edit, append(flags, "--write", file)...).OK().Lacks("they are held")
		w.Sh("cat " + file).Says("env")
	})
}
