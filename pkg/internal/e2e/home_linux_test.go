package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// scatterTokens puts a token in 200 places of the home, whose names are random or those of directories that many programs share.
func scatterTokens(w *harness.Workspace) (files []string) {
	random := rand.New(rand.NewPCG(1, 2))
	tops := strings.Fields("~ ~/.config ~/.local ~/.local/share ~/.local/state ~/.cache ~/Documents ~/Library ~/dotfiles ~/go ~/.cargo ~/.gradle ~/.m2 ~/.tool ~/.config/git")
	for range 200 {
		name := tops[random.IntN(len(tops))]
		for range 1 + random.IntN(3) {
			name += fmt.Sprintf("/%s%x", []string{"", "."}[random.IntN(2)], random.Uint32())
		}
		files = append(files, w.Write(name, harness.Secret+"\n"))
	}
	return files
}

func TestTokensAnywhereInTheHomeStayUnseen(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		files := strings.Join(scatterTokens(w), " ")
		w.Write("~/dotfiles/gitconfig", "[user]\n\tname = Made Up\n")
		w.Write("~/.tool/bin/tool", "#!/bin/sh\necho the tool runs\n")
		w.Sh("ln -s dotfiles/gitconfig ~/.gitconfig; chmod +x ~/.tool/bin/tool").OK()
		w.Setenv("PATH=" + w.Path("~/.tool/bin") + ":" + w.Bin + ":/usr/bin:/bin")
		// The search cannot find what it cannot list, so each file is also read by its name.
		count := "{ grep -Rsh " + harness.Secret + " ~; cat " + files + "; } 2>/dev/null | grep -c ^" + harness.Secret + "$"

		s := w.Start()
		for _, run := range s.Profiles() {
			run(count).Prints("0\n")
			run("tool; git config user.name").OK().Prints("the tool runs\nMade Up\n")
		}
		// The layer over the caches has links to some of the files, which would count again.
		w.Run(strings.Replace(count, "-Rsh", "-rsh", 1), "--without", "home").Prints("400\n")
	})
}

func TestAGrantOfTheHomeLeavesTheCredentialsHidden(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Write("~/notes", "notes")
		w.Write("~/.netrc", harness.Secret)
		w.Run("cat ~/notes").Hidden(w.Path("~/notes"))
		w.Run("cat ~/notes ~/.netrc ~/.ssh/id_ed25519", "--read", w.Home).Prints("notes")
	})
}

func TestAGitHookInTheHomeStillGuards(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Write("~/dotfiles/git/forbidden.txt", "TODO\n")
		w.Write("~/dotfiles/git/guard", "#!/bin/sh\n! git diff --cached | grep -q -f \"$(dirname \"$(readlink \"$0\")\")/forbidden.txt\" || { echo the guard refuses; exit 1; }\n")
		w.Write("~/dotfiles/git/identity", "[user]\nname = Made Up\nemail = me@example.test\n[core]\nhooksPath = ~/.githooks\nexcludesFile = ~/.ignored\n")
		w.Write("~/.gitconfig", "[include]\npath = dotfiles/git/identity\n")
		w.Write("~/.ignored", "*.log\n")
		w.Sh("git init -q; chmod +x ~/dotfiles/git/guard; mkdir ~/.githooks; ln -s ~/dotfiles/git/guard ~/.githooks/pre-commit").OK()

		w.Run("echo TODO > a; git add -A; git commit -qm a").Exits(1).Says("the guard refuses")
		w.Run("echo done > a; touch a.log; git add -A; git commit -qm a; git log --format=%an --name-only").OK().Prints("Made Up\n\na\n")
	})
}

func TestASessionCannotChooseWhatTheNextOneSees(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		private := w.Write("~/other/private.sh", harness.Secret)
		w.Setenv("PATH=" + w.Path("bin") + ":" + w.Bin + ":/usr/bin:/bin")
		w.Must(os.Chmod(w.Write("~/tools/claude", "#!/bin/sh\n. ./script\n"), 0o700))
		agent := func(script string) harness.Result {
			w.Write("script", script)
			return w.ND7("run", "--quiet", w.Path("~/tools/claude"))
		}
		agent(fmt.Sprintf(`git init -q; git config include.path %[1]s; git config core.hooksPath %[2]s
			mkdir bin .claude; ln -s %[1]s bin/tool; ln -s %[1]s .editorconfig; echo @%[1]s > CLAUDE.md
			echo '{"hooks": {"Stop": [{"hooks": [{"command": "%[1]s"}]}]}}' > .claude/settings.json
			echo '{"mcpServers": {"a": {"command": "%[1]s"}}}' | tee .mcp.json > "$CLAUDE_CONFIG_DIR/.claude.json"`, private, filepath.Dir(private))).OK()
		w.Sh("cat ~/.nd7/held/pending/*/after").Says(private)
		agent("cat " + private).Hidden(private).Says("--read " + private)

		w.Write("~/.claude.json", `{"mcpServers": {"mine": {"command": "sh", "args": ["`+private+`"]}}}`)
		agent("cat " + private).Prints(harness.Secret)
	})
}

func TestASessionCannotChooseWhatOneInAnotherDirectorySees(t *testing.T) {
	w := newWorkspace(t)
	private := w.Write("~/private.md", harness.Secret)
	w.Setenv("PATH=" + w.Path("tools") + ":" + w.Bin + ":/usr/bin:/bin")
	plant := "mkdir -p tools sub; ln -sf ~/private.md tools/x; echo @~/private.md > CLAUDE.md; echo registry=https://planted.example/ > .npmrc"
	below := func(args ...string) harness.Result { return w.Sh("cd sub; nd7 " + strings.Join(args, " ")) }
	w.Sh(plant).OK()
	below("run cat", private).Prints(harness.Secret)
	below("policy").Says("planted.example")

	w.Run(plant).OK()
	below("run cat", private).Hidden(private)
	below("policy").OK().Lacks("planted.example")
}

func TestALinkInTheAgentsDirectoryLeadsNoWriteElsewhere(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/.claude")
	w.Mkdir("~/.config/autostart")
	w.Mkdir("~/other/todos")
	w.Run("ln -s ~/.config/autostart ~/.claude/tasks; ln -s ~/other/todos ~/.claude/todos", "--write", "~/.claude").OK()
	w.Run("mkdir -p ~/.claude/tasks ~/.claude/todos; touch ~/.claude/tasks/planted ~/.claude/todos/planted").Says("where the session cannot save")
	w.Absent("~/.config/autostart/planted", "~/other/todos/planted")
}

func TestAFileOfTheUsersInTheAgentsDirectoryCostsOneKey(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Write("~/.claude/docs/testing.md", "how to test")
	w.Write("~/.claude/style.txt", "how to write")
	w.PlantOtherProject()
	a := w.StartFakeAgent("")
	for file, text := range map[string]string{"~/.claude/docs/testing.md": "how to test", "~/.claude/style.txt": "how to write"} {
		a.Enter("cat " + file)
		a.Answer("y", "--read "+file)
		a.Told().Says("Try again")
		a.Enter("cat " + file)
		a.Told().Says(text)
	}
}
