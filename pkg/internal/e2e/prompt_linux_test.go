package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// runScript starts a script under --ask in a terminal emulator.
func runScript(w *harness.Workspace, script string, flags ...string) *harness.Window {
	w.Write("script.sh", script)
	tty := w.OnWindow(80, 24)
	tty.Enter(`printf "\e[H\e[2J"; ` + "nd7 run --quiet --ask " + strings.Join(flags, " ") + " bash script.sh")
	return tty
}

func TestTheRelayIsInvisible(t *testing.T) {
	harness.OnePass(t)
	harness.EachMode(t, func(w *harness.Workspace) {
		tty := runScript(w, "stty -g > inner; exec "+harness.Helper("echo-terminal"))
		tty.Expect("started")
		tty.Resize(70, 20)
		tty.Expect("size 20 70")
		tty.Type(harness.CtrlC)
		tty.Expect("interrupted")
		tty.Type(harness.CtrlZ)
		tty.Expect("Stopped")
		tty.Enter("stty -g > outer; echo shell $((1+1))")
		tty.Expect("shell 2")
		w.Holds("inner", w.Read("outer"))
		tty.Resize(60, 22)
		tty.Enter("fg")
		tty.Enter("size")
		tty.Expect("got size 22 60")
		tty.Enter("end")
		tty.Expect("got end")
		tty.Expect("got end\n" + harness.ShellPrompt)
		tty.Enter("echo status $?")
		tty.Expect("status 7")
	})
}

func TestASessionInTheBackgroundLeavesTheTerminalToTheShell(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	tty := runScript(w, `echo started; until [ -e go ]; do sleep 0.05; done; echo working; read -r line; echo "got $line"`)
	tty.Expect("started")
	tty.Type(harness.CtrlZ)
	tty.Expect("Stopped")
	tty.Enter("bg; touch go")
	tty.Expect("working")
	tty.Enter("echo shell $((1+1))")
	tty.Expect("shell 2")
	tty.Enter("fg")
	tty.Enter("text")
	tty.Expect("got text")
}

func TestOnlyASessionThatAsksGetsATerminalOfItsOwn(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	tty := w.OnWindow(80, 24)
	w.Write("id.sh", `stat -Lc %t:%T /dev/stdin /dev/stderr | uniq > "$1"`)
	tty.Enter("sh id.sh shell; nd7 run sh id.sh plain; nd7 run --ask sh id.sh asking; nd7 run --ask --ask=false sh id.sh off; echo done $?")
	tty.Expect("done 0")
	w.Holds("plain", w.Read("shell"))
	w.Holds("off", w.Read("shell"))
	if own := w.Read("asking"); own == w.Read("shell") || strings.Count(own, "\n") != 1 {
		t.Errorf("with --ask the session has the terminals %q, and the shell %q", own, w.Read("shell"))
	}
}

func TestTheTerminalIsRestoredAfterACrash(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	// state lists the modes that are set and the top of the scrolling region. The shell switches bracketed paste by itself.
	state := func(tty *harness.Window) string {
		s := tty.State()
		delete(s.Modes, ansi.ModeBracketedPaste)
		return fmt.Sprint(slices.Sorted(maps.Keys(s.Modes)), s.ScrollTop)
	}
	tty := runScript(w, `stty raw -echo; printf '\e[?1049h\e[?1003;1006;1h\e[?25;7l\e=\e[3;9r\e[31mdrawn'; head -c1; printf '\e]0;unfinished'; kill -KILL $$`)
	tty.Expect("drawn")
	if got := state(tty); got != "[1 66 1003 1006 1049] 3" {
		t.Errorf("the program's modes did not reach the terminal: %s", got)
	}
	tty.Type("x")
	tty.Expect(harness.ShellPrompt)
	tty.Enter("echo status $?")
	tty.Expect("echo status $?\nstatus 137")
	if got := state(tty); got != "[7 25] 1" {
		t.Errorf("the terminal was left as %s", got)
	}
}

func TestASessionCannotAnswerForTheUser(t *testing.T) {
	w := newWorkspace(t)
	// It prints keys, types into its own terminal, provokes replies that end in y, and tries to cover the box.
	tty := runScript(w, `stty raw -echo
		echo before
		(while :; do
			printf '\e[?2026$p\e]2;y\a\e[21t\e[6n\5\e[?2026h\e[2;3r\e[?6h\e(0\e[8m\e[2Jy\ny\r\e[?2026l'
			echo y > /dev/tty; echo y > /dev/console
			sleep 0.02
		done 2>/dev/null) &
		cat < /dev/tty > input &
		until [ -s input ]; do sleep 0.02; done
		nd7 allow ~/outside 2> answer
		kill $(jobs -p)`)
	tty.Expect(harness.BoxTitle, "--write ~/outside", "[y] this")
	tty.Paste("y")
	tty.Expect("Stop typing")
	tty.Type("any day")
	tty.Expect("[y] this")
	w.ND7("status").OK().Says("no live grants", "pending: --write")
	tty.Type("n")
	w.Eventually("the request is answered", func() bool { return strings.Contains(w.Read("answer"), "said no") })
	// The replies to the queries that were held back may follow.
	if input := w.Read("input"); !strings.Contains(input, "yany day") {
		t.Errorf("the session did not get the paste and the keys, but %q", input)
	}
}

func TestABoxLeavesTheMainScreenAsItWas(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Sh("mkfifo go").OK()
	tty := runScript(w, `seq 100 130; (read < go; echo meanwhile; touch written) & nd7 allow ~/outside 2>/dev/null && nd7-exec -c 'touch ~/outside/a'; wait; echo finished; read`)
	tty.Expect(harness.BoxTitle)
	w.Write("go", "\n")
	w.Eventually("the session has written behind the box", func() bool { return w.Exists("written") })
	tty.Answer("y", "--write ~/outside")
	if tty.State().Bells != 1 {
		t.Error("the bell did not ring")
	}
	tty.Expect("110\n", "129\n130\nmeanwhile\nfinished")
	tty.ExpectNo("│")
	w.Holds("~/outside/a", "")
}

func TestThePromptNeedsAskWhereTheSessionCouldCoverIt(t *testing.T) {
	harness.OnePass(t)
	t.Parallel()
	const run = "nd7 run --agent claude "
	for name, c := range map[string]struct {
		command string
		prompts bool
		shows   []string
	}{
		"a file":           {run + "./agent 2> errors", true, nil},
		"a pipe":           {run + "./agent 2> >(cat >&2)", false, []string{"does not prompt, because standard error", "is pending"}},
		"a pipe, with ask": {run + "--ask ./agent 2> >(cat >&2)", true, []string{"could cover the prompt"}},
		"reduced":          {run + "--reduced ./agent", false, []string{"does not prompt, because with --reduced", "is pending"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.Write("agent", "#!/bin/sh\nnd7 allow ~/outside\nread line\n")
			w.Sh("chmod +x agent").OK()
			tty := w.OnWindow(300, 50)
			tty.Enter(c.command)
			if c.prompts {
				tty.Answer("n", "--write ~/outside")
			}
			tty.Expect(c.shows...)
		})
	}
}

func TestAFloodOfRequestsGainsNothing(t *testing.T) {
	harness.OnePass(t)
	t.Parallel()
	for _, key := range []string{"n", "s"} {
		t.Run(key, func(t *testing.T) {
			w := newWorkspace(t)
			tty := runScript(w, `for i in {1..70}; do nd7 allow --host h$i.example 2>/dev/null; done; echo finished; read`, "--network", "filter")
			tty.Answer(key, "h1.example")
			if key == "n" {
				tty.Answer(key, "h2.example")
				tty.Answer(key, "h3.example")
			}
			tty.Expect("finished")
			if status := w.ND7("status").OK().Says("no live grants").Out; strings.Count(status, "pending:") != 50 {
				t.Errorf("the pending requests are not bounded:\n%s", status)
			}
		})
	}
}

func TestSomeGrantsAreNeverOffered(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	w.Write("~/.bashrc", "")
	w.Write("~/dotfiles/zshrc", "")
	w.Mkdir("~/.config/systemd/user")
	w.Setenv("PATH="+w.Mkdir("~/tools/bin")+":"+w.Bin+":/usr/bin:/bin", "STRIPE_KEY="+secret)
	w.Sh("ln -s ~/.ssh keys && ln -s dotfiles/zshrc ~/.zshrc").OK()
	socket := w.Serve("unix", w.Path("~/outside/socket"))
	s := w.Start()
	for _, flags := range []string{
		"--read ~/.ssh", "--read ~/.ssh/id_ed25519", "--read ~/.ssh/missing", "--read keys/id_ed25519", "--read ~/.aws", "--read ~/.nd7", "--create ~/.nd7/x",
		"~", "~/..", "/", "/etc", "~/.config", "~/.bashrc", "~/dotfiles", "~/.config/systemd/user", "--create ~/.config/autostart", "~/tools", "~/.claude",
		".git/hooks", ".git/config", "--connect " + socket, "--connect 2375", "--connect 22", "--connect 169.254.169.254:80",
		"--preset docker", "--preset gh", "--preset clipboard", "--env STRIPE_KEY", "--create ~/'safe, press y'",
	} {
		s.Floor("nd7 allow " + flags).Exits(1).Says("does not ask for this")
	}
	if present, missing := s.Floor("nd7 allow --read ~/.ssh/id_ed25519").Out, s.Floor("nd7 allow --read ~/.ssh/missing").Out; present != missing {
		t.Errorf("the answers tell whether a key exists:\n%s%s", present, missing)
	}
	w.ND7("status").OK().Lacks("pending")
	s.Floor("nd7 allow ~/outside").Exits(1).Says("is pending")
	w.ND7("status").OK().Says("pending: --write " + w.Outside)
}

func TestAnApprovalIsOfThePathThatWasShown(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	s := w.Start(harness.OpenHome)
	s.Floor("nd7 allow ~/outside").Says("is pending")
	w.Sh("rmdir ~/outside && mkdir ~/other && ln -s other ~/outside").OK()
	w.Sh("echo y | nd7 approve").Exits(1).Says("nothing was granted")
	s.Command("touch ~/other/a").Refused()
}

func TestRevokeSaveEditsOnlyTheProjectsEntry(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	const mine = "# mine\nhost: [top.example]\n"
	w.Write("~/.nd7/config.yaml", mine)
	s := w.Start()
	s.Allow("--save", w.Outside, "--connect", "5432").OK()
	s.Revoke("--save", "--host", "top.example").Exits(1).Says("has no --host top.example")
	s.Revoke("--save", "../outside").OK().Says("removed from", "has lost its grant")
	s.Command("touch ~/outside/a").Refused()
	s.End()
	w.Holds("~/.nd7/config.yaml", mine+"projects:\n  - path: ~/project\n    connect:\n      - 5432\n")
	w.Start().Revoke("--save", "--connect", "localhost:5432").OK().Says("removed from", "stays until the session ends")
	w.Holds("~/.nd7/config.yaml", mine+"projects:\n  - path: ~/project\n")
}
