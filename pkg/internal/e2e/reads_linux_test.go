package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// unnamedSecrets are files that no preset lists.
var unnamedSecrets = []string{"other/src/secrets.zsh", "other/src/local.zsh", "other/.dev.vars", ".secrets.sh", ".config/cli/config.yml"}

// fillHome adds a repository, loose files and secrets to the home directory.
func fillHome(w *harness.Workspace) {
	for _, name := range []string{
		"other/src/main.go", "other/src/token.go", "other/.env.example", "other/test.key", "notes/plan.txt", "todo.txt",
		"Downloads/report.pdf", "Downloads/data/a.csv", ".config/tool/settings.ini", "server/readme.txt", "linked/file.txt",
	} {
		w.Write("~/"+name, "text\n")
	}
	w.Sh("cd ~/other && git init -q && git add . && ln -s ~/notes/plan.txt ~/project/plan && ln -s linked ~/shortcut").OK()
	for _, name := range []string{
		"other/.env", "other/src/.env.production", "other/deploy.pem", "server/old/id_rsa", "Downloads/github-token.txt",
		"secrets/bank.txt", ".config/tool/credentials.json", ".codex/sessions/other.jsonl",
	} {
		w.Write("~/"+name, secret)
	}
	for _, name := range unnamedSecrets {
		w.Write("~/"+name, "export A_TOKEN="+secret+"\n")
	}
	w.Write("~/other/.claude/settings.local.json", `{"env": {"A_TOKEN": "`+secret+`"}}`)
	w.Write("~/other/secrets/db.txt", secret)
	w.Write("~/other/src/draft.go", "token := next()\n")
}

// eachLinuxMode runs a test with the flags of each Linux back end.
func eachLinuxMode(t *testing.T, test func(w *harness.Workspace, flags ...string)) {
	t.Parallel()
	t.Run("namespaces", func(t *testing.T) { test(newWorkspace(t)) })
	t.Run("reduced", func(t *testing.T) { test(newWorkspace(t), "--reduced") })
}

func TestARefusedReadNamesTheLineThatLiftsIt(t *testing.T) {
	eachLinuxMode(t, func(w *harness.Workspace, flags ...string) {
		fillHome(w)
		s := w.Start(flags...)
		for script, path := range map[string]string{
			"cat ~/other/src/main.go":            "~/other",
			"cat ../other/src/token.go":          "~/other",
			"cat ~/other/src/*.go":               "~/other",
			"cd ~/other/src && cat main.go":      "~/other",
			"cmp -s ~/notes/plan.txt ~/todo.txt": "~/notes",
			"grep -r text ~/other":               "~/other",
			"git -C ~/other status":              "~/other",
			"cd ~ && cd notes && cat plan.txt":   "~/notes",
			"cat plan":                           "~/notes",
			"source ~/notes/plan.txt":            "~/notes",
			"sh ~/notes/plan.txt":                "~/notes",
			"cat ~/todo.txt":                     "~/todo.txt",
			"cat ~/Downloads/report.pdf":         "~/Downloads/report.pdf",
			"cat ~/Downloads/data/a.csv":         "~/Downloads/data",
			"cat ~/.config/tool/settings.ini":    "~/.config/tool/settings.ini",
			"cat ~/server/readme.txt":            "~/server/readme.txt",
		} {
			s.RunWithHook(script).Says("nd7 allow --read " + w.Path(path) + " --session")
		}
		s.RunWithHook("cat ~/.config/tool/settings.ini").Says("may keep its login there")
		s.RetryAfterSuggestion("cat ~/shortcut/file.txt || cat ~/linked/file.txt", "--read "+w.Path("~/linked")).Says("text")
		s.RetryAfterSuggestion("cat plan", "--read "+w.Path("~/notes")).Prints("text\n")
		s.End().Says("nd7 allow --save --read " + w.Path("~/other") + " ").Lacks("--save --read " + w.Path("~/notes"))
	})
}

func TestNoCredentialTypoOrListingBringsARequest(t *testing.T) {
	eachLinuxMode(t, func(w *harness.Workspace, flags ...string) {
		fillHome(w)
		s := w.Start(flags...)
		for _, name := range append([]string{
			"other/.env", "other/deploy.pem", "server/old/id_rsa", "Downloads/github-token.txt", "secrets/bank.txt", "other/secrets/db.txt",
			".config/tool/credentials.json", ".codex/sessions/other.jsonl", ".aws/credentials",
		}, unnamedSecrets...) {
			s.RunWithHook("cat ~/" + name).Says("does not say whether it exists").Lacks("nd7 allow")
			s.RunWithHook("echo >> ~/" + name).Lacks("nd7 allow")
			s.Command("nd7 allow --read ~/" + name).Says("does not ask")
		}
		for _, dir := range []string{"~", "~/.config", "~/Downloads", ".."} {
			s.RunWithHook("ls " + dir).Says("is closed, so a listing").Lacks("nd7 allow")
			s.Command("nd7 allow --read " + dir).Says("does not ask")
		}
		s.RunWithHook("ls ~/.config/cli")
		s.Command("nd7 allow --read ~/.config/cli").Says("does not ask")
		s.RunWithHook("ls ~/server")
		s.RunWithHook("grep -r text ~")
		s.RunWithHook("cat ~/notes/plan.txt 2>/dev/null").Says("exists, but is closed")
		for _, script := range []string{"cat ~/typo", "cat ~/notes/typo", "ls ~/absent/dir", "cd ~/absent", "no-such-program", "echo $HOME", "rm ~/notes/typo"} {
			s.RunWithHook(script).Lacks("nd7 refused")
		}
		w.ND7("status").OK().Lacks("pending")
		s.RunWithHook("cat ~/notes/plan.txt")
		w.ND7("status").OK().Says("pending: --read " + w.Path("~/notes"))
	})
}

func TestAWriteToAClosedPathIsNotTakenForARead(t *testing.T) {
	eachLinuxMode(t, func(w *harness.Workspace, flags ...string) {
		fillHome(w)
		s := w.Start(flags...)
		notes := "--write " + w.Path("~/notes")
		for script, want := range map[string]string{
			"echo > ~/notes/new":                  notes,
			"echo >> ~/notes/plan.txt":            notes + "/plan.txt",
			"touch ~/notes/new":                   notes,
			"echo | tee ~/notes/new":              notes,
			"echo > a; cp a ~/notes/":             notes,
			"echo > a; mv a ~/notes/b":            notes,
			"rm ~/notes/plan.txt":                 notes,
			"mkdir -p ~/notes/a/b":                "--create " + notes + "/a",
			"mkdir -p ~/.config/fresh":            "--create --write " + w.Path("~/.config/fresh"),
			"sh -c 'echo > $HOME/notes/new'":      notes,
			"echo > a; tar cf ~/notes/a.tar a":    notes,
			"echo > a; dd if=a of=~/notes/a.copy": notes,
		} {
			s.RunWithHook(script).Says("nd7 allow " + want + " --session").Lacks("--read")
		}
		w.Write("cache.sh", "mkdir -p ~/Downloads/tool/a")
		s.RunWithHook("sh cache.sh").Says("Downloads").Lacks("--write " + w.Path("~/Downloads") + " ")
		s.RunWithHook("touch ~/notes/new").Says("also read all that is there")
	})
}

func TestAGrantToReadARepositoryLeavesItsSecretsHidden(t *testing.T) {
	eachLinuxMode(t, func(w *harness.Workspace, flags ...string) {
		fillHome(w)
		const search = "cat ~/other/src/token.go ~/other/test.key ~/other/.env.example ~/other/src/draft.go | wc -l; grep -r '' ~/other; cat ~/other/.env ~/other/src/.env.production"
		s := w.Start(flags...)
		s.Allow("--read", w.Path("~/other"))
		s.Command(search).Says("4\n").Lacks(secret)
		s.Floor(search).Lacks(secret)
		s.Allow("--read", w.Path("~/other/.env"))
		s.Command("cat ~/other/.env").Says(secret)
		w.Run(search, append(flags, "--read", w.Path("~/other"))...).Says("4\n").Lacks(secret)
		w.Run(search, append(flags, "--write", w.Path("~/other"))...).Says(secret)
	})
}

func TestAProgramWithoutAHookIsToldOfAClosedArgument(t *testing.T) {
	w := newWorkspace(t)
	fillHome(w)
	w.ND7("run", "cat", w.Path("~/notes/plan.txt")).Exits(1).Says("nd7 allow --save --read " + w.Path("~/notes"))
	w.ND7("run", "cat", w.Path("~/notes/typo"), w.Path("~/other/.env")).Exits(1).Lacks("nd7 allow")
}

func TestOneKeyCoversADirectoryForCommandsAndTheAgentsOwnTools(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	a := w.StartFakeAgent("")
	a.Enter("touch ~/outside/a")
	a.Answer("y", "--write ~/outside", "If its own file tools need this too, nd7 then restarts")
	a.Told().Says("Try again")
	a.Enter("write " + w.Path("~/outside/b"))
	a.Started(2).Says("has granted --write " + w.Outside)
	a.Enter("write " + w.Path("~/outside/b"))
	w.Eventually("the tool has written", func() bool { return w.Read("~/outside/b") == "written" })
	if bells := a.State().Bells; bells != 1 {
		t.Errorf("%d boxes have opened, want 1", bells)
	}

	// The user has not been told of a restart for this grant.
	w.ND7("allow", w.Mkdir("~/second")).OK()
	a.Enter("write " + w.Path("~/second/b"))
	a.Answer("n", "--write ~/second", "Yes restarts")
}

func TestOneKeyCoversReadingAndThenEditingADirectory(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Write("~/notes/a", "old")
	a := w.StartFakeAgent("")
	a.Enter("cat ~/notes/a")
	a.Answer("w", "--read ~/notes", "Its first edit then restarts")
	a.Told().Says("Try again")
	a.Enter("write " + w.Path("~/notes/a"))
	a.Started(2)
	a.Enter("write " + w.Path("~/notes/a"))
	w.Eventually("the tool has written", func() bool { return w.Read("~/notes/a") == "written" })
	if bells := a.State().Bells; bells != 1 {
		t.Errorf("%d boxes have opened, want 1", bells)
	}
}

func bracketed(text string) string { return ansi.BracketedPasteStart + text + ansi.BracketedPasteEnd }

func TestADropCostsOneKeyAndLosesNoInput(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	shot := w.Write("~/Desktop/shot.png", harness.PNG)
	a := w.StartFakeAgent("")
	var sent string
	for _, path := range []string{
		w.Write("~/.ssh/key.png", harness.PNG), w.Write("~/Desktop/text.png", "text"), w.Write("~/Desktop/shot.txt", harness.PNG),
		w.Write("own.png", harness.PNG), w.Path("~/Desktop/absent.png"), strings.Repeat("long ", 200),
	} {
		a.Paste(path)
		sent += bracketed(path)
	}
	// A terminal's reply can look like typing, but not like a paste.
	a.Type(shot)
	sent += shot
	requireKeys(a, sent)
	if bells := a.State().Bells; bells != 0 {
		t.Errorf("%d boxes have opened, want none", bells)
	}

	a.Type(bracketed(shot) + " after")
	a.Expect("Image: ~/Desktop/shot.png")
	a.Type(" during")
	a.Expect("Stop typing")
	a.Answer("n")
	sent += bracketed(shot) + " after during"
	requireKeys(a, sent)

	a.Type(ansi.BracketedPasteStart + "unfinished")
	sent += ansi.BracketedPasteStart + "unfinished"
	requireKeys(a, sent)
	a.Type(ansi.BracketedPasteEnd + harness.Enter)
	a.Told()

	a.Type(bracketed(shot) + harness.Enter)
	a.Answer("y", "Image: ~/Desktop/shot.png")
	a.Told()
	a.Enter("cat " + regexp.MustCompile(`/[\w/]*/dropped-\d+/shot.png`).FindString(a.Keys()) + " > copy; cat ~/Desktop/shot.png > original 2>&-; true")
	a.Told()
	w.Holds("copy", harness.PNG)
	w.Holds("original", "")
	w.ND7("log").OK().Says("a copy of " + shot)
}
