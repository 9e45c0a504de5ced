package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// redrawn waits until the agent has drawn its screen over the box, at the window's full size.
func redrawn(a *harness.FakeAgent) {
	a.T.Helper()
	a.Expect("100x30", "last row")
	a.ExpectNo("│")
}

func requireKeys(a *harness.FakeAgent, want string) {
	a.T.Helper()
	a.Eventually("the agent has read as many keys as were sent", func() bool { return len(a.Keys()) >= len(want) })
	if got := a.Keys(); got != want {
		a.T.Errorf("the agent read %q, want %q", got, want)
	}
}

func TestOneKeyAnswersARefusal(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	for _, dir := range []string{"~/always", "~/never", "~/typed"} {
		w.Mkdir(dir)
	}
	a := w.StartFakeAgent("")
	a.Enter("echo 1 > ~/outside/report")
	a.Answer("y", "Refused: write ~/outside/report", "--write ~/outside")
	a.Told().Says("has now granted --write "+w.Outside, "Try again")
	redrawn(a)
	a.Enter("echo 2 > ~/outside/report")
	a.Told()
	w.Holds("~/outside/report", "2\n")

	a.Enter("touch ~/always/file")
	a.Answer("a", "--write ~/always")
	a.Told().Says("Try again")

	a.Enter("touch ~/never/file")
	a.Answer("n", "--write ~/never")
	a.Told().Says("has said no", "do not ask for it again")
	a.Enter("touch ~/never/other")
	a.Told().Says("has said no")
	w.Absent("~/never/file", "~/never/other")

	a.Enter("cat ~/.aws/credentials; touch ~/.bashrc")
	a.Told().Says("Do not work round")

	a.Enter("nd7 allow ~/typed")
	a.Answer("y", "was run inside the session", "--write ~/typed")
	a.Told().Says("the user has granted")
	redrawn(a)
	w.ND7("status").OK().Says("write ~/typed", "write ~/always").Lacks("never", "pending")
	w.ND7("log").OK().Says("request --write "+w.Outside, "answer  --write "+w.Outside+": yes", ": always", "never: no")
	a.Type(harness.CtrlD)
	a.ExpectPrompt()

	w.Run("touch ~/always/later").OK()
	w.Run("touch ~/outside/later").Refused()
	w.ND7("revoke", "--save", "~/always").OK().Says("removed from")
	w.Run("touch ~/always/last").Hidden(w.Path("~/always"))
}

func TestOneKeyLetsAHeldConnectionThrough(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Online()
	a := w.StartFakeAgent("--network filter")
	for host, route := range map[string]string{"proxied.example": "", "direct.example": "--noproxy '*'"} {
		a.Enter(harness.Curl(route + " https://" + host))
		a.Answer("y", "--host "+host)
		a.Told().Says(harness.Greeting)
	}
	w.ND7("status").OK().Says("host proxied.example", "host direct.example").Lacks("pending")
}

func TestOneKeyLetsAnAgentPush(t *testing.T) {
	harness.OnePass(t)
	f := harness.NewForge(harness.Repository(t))
	f.Setenv("GH_TOKEN=" + f.Token)
	f.Sh("git push -q ~/outside/r.git main && git remote add origin https://github.com/r.git").OK()
	a := f.StartFakeAgent("--host github.com")
	const push = "git push origin main:work"
	a.Enter(push)
	a.Answer("y", "sign in to github.com", "--secret github", "cannot see the token")
	a.Told().Says("Try again")
	a.Enter(push)
	a.Told().Says("new branch")
}

// Every key but an answer must reach the agent, once and in order.
func TestNoKeyIsLostAroundABoxASuspendOrARestart(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	a := w.StartFakeAgent("")
	var sent string
	send := func(keys string) {
		a.Type(keys)
		sent += keys
	}
	send("nd7 allow ~/outside" + harness.Enter + ": ahead")
	a.Expect(harness.BoxTitle)
	send(" é\x1b[A" + ansi.BracketedPasteStart + "y" + ansi.BracketedPasteEnd + harness.Enter)
	a.Told()
	a.Answer("y")
	a.Told().Says("the user has granted")
	send("nd7 allow --create ~/second" + harness.Enter)
	a.Expect("~/second", "[y] this")
	send(harness.Escape)
	a.Told().Says("is pending")
	redrawn(a)
	requireKeys(a, sent)

	send(harness.CtrlZ)
	a.Expect("Stopped")
	a.ExpectPrompt()
	a.Resize(90, 25)
	// These keys are typed before nd7 has the terminal again.
	a.Enter("fg")
	send("after fg")
	a.Expect("start 1, 90x25", "> after fg")

	w.ND7("allow", "--restart").OK()
	a.Started(2)
	send("after the restart")
	requireKeys(a, sent)
}

func TestTheBoxFollowsTheWindow(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	a := w.StartFakeAgent("")
	a.Enter("touch ~/outside/a")
	a.Expect("[y] this")
	a.Resize(14, 6)
	a.Expect("Enlarge")
	a.Resize(30, 20)
	a.Answer("y", "--write", "~/outside", "[s] stop asking")
	a.Told().Says("Try again")
	a.Expect("30x20", "last row")
	a.Resize(100, 30)
	redrawn(a)
}

func TestABoxThatTimesOutLeavesItsRequestPending(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Setenv("ND7_TEST_ANSWER_TIMEOUT=1s")
	a := w.StartFakeAgent("")
	a.Enter("touch ~/outside/a")
	a.Told().Says("nd7 allow --write " + w.Outside)
	w.Absent("~/outside/a")
	redrawn(a)
	if bells := a.State().Bells; bells != 1 {
		t.Errorf("%d boxes have opened, want 1", bells)
	}
	w.ND7("status").OK().Says("pending: --write " + w.Outside)
	w.Sh("echo y | nd7 approve").OK().Says("can now write ~/outside")
	w.ND7("status").OK().Lacks("pending")
}

func TestARestartChangesWhatTheAgentsOwnToolsHave(t *testing.T) {
	w := newWorkspace(t)
	file := w.Write("~/second/src/main.txt", "old")
	w.Sh("git init -q ~/second").OK()
	w.Setenv("DATABASE_URL=postgres://user:" + secret + "@db.example/x")
	a := w.StartFakeAgent("")
	// A restart can end the agent before it has the result of the call that brought the box, so this test looks at files.
	run := func(command string) string {
		w.Must(os.RemoveAll(w.Path("out")))
		a.Enter("{ " + command + "; } > partial 2>&1; mv partial out")
		w.Eventually(command+" has ended", func() bool { return w.Exists("out") })
		return w.Read("out")
	}
	require := func(command string, texts ...string) {
		t.Helper()
		if out := run(command); slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out, text) }) {
			t.Errorf("%s printed %q, want %q", command, out, texts)
		}
	}
	w.ND7("allow", w.Outside).OK()
	run("echo kept > /tmp/note; mkfifo /tmp/server; (setsid sh -c 'while :; do echo alive > /tmp/server; done' >/dev/null 2>&1 &)")
	a.Enter("write " + file)
	a.Answer("y", "--write ~/second ", "Yes restarts Claude Code", "MCP servers stop")
	a.Started(2).Says("has granted --write "+w.Path("~/second"), "--resume "+harness.FakeConversation)
	a.Enter("write " + file)
	w.Eventually("the tool has written", func() bool { return w.Read(file) == "written" })
	require("cat /tmp/note; head -1 /tmp/server; touch ~/outside/a && echo live; touch ~/second/.git/config.worktree", "kept\nalive\nlive", "Read-only")

	a.Enter(`sh -uc ': $DATABASE_URL'`)
	a.Answer("y", "--env DATABASE_URL", "send it on")
	a.Started(3).Says("--env DATABASE_URL")
	require(`echo "$DATABASE_URL"`, secret)

	w.ND7("revoke", "~/second").Fails(1, "needs a restart too").Says("nd7 revoke --restart")
	w.ND7("revoke", "--restart", "~/second", "--env", "DATABASE_URL").OK()
	a.Started(4).Says("taken back")
	a.Enter("write " + w.Path("~/second/more"))
	a.Answer("n", "--write ~/second")
	redrawn(a)
	w.Absent("~/second/more")
	require(`echo "[${DATABASE_URL-unset}]"`, "[unset]")

	w.ND7("allow", "--restart").OK().Says("restarts")
	a.Started(5).Says("--write " + w.Outside)
	a.Enter("write " + w.Path("~/outside/written"))
	w.Eventually("the tool has written", func() bool { return w.Read("~/outside/written") == "written" })
	a.Type(harness.CtrlD)
	a.ExpectPrompt()
	if logs := w.Sh("ls ~/.nd7/logs").Out; strings.Count(logs, "\n") != 1 {
		t.Errorf("the restarts did not keep one log: %s", logs)
	}
}

func TestARestartThatFailsPrintsTheCommandThatResumes(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	a := w.StartFakeAgent("")
	a.Enter("true")
	a.Told()
	w.Must(os.Chmod(a.Program, 0o600))
	w.ND7("allow", "--restart", w.Outside).OK()
	a.Expect("failed after its restart")
	if got, want := a.ResumeLine(), "nd7 run --write "+w.Outside+" "+a.Program+" --resume "+harness.FakeConversation; !strings.HasPrefix(got, want) {
		t.Errorf("nd7 ended with %q, want %q", got, want)
	}
	if a.State().Modes[ansi.ModeAltScreenSaveCursor] {
		t.Error("the terminal was left on the alternate screen")
	}
}

func TestWithoutATerminalRequestsWaitForApprove(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Online()
	w.Mkdir("~/refused")
	s := w.Start("--network", "filter")
	s.RunWithHook("touch ~/outside/a").Says("nd7 allow --write")
	s.RunWithHook("touch ~/refused/a").Says("nd7 allow --write")
	s.Command(harness.Curl("https://pending.example")).Says("403")
	s.Command("nd7 allow --create ~/made").Says("is pending")
	w.ND7("status").OK().Says("pending: --write "+w.Outside, "pending: --host pending.example", "nd7 approve --session "+s.PID)
	w.ND7("status", "--json").OK().Says(`"requests"`, `"value": "pending.example"`)
	w.Sh(`printf 'what\ny\nn\n\n' | nd7 approve`).Exits(1).Says("can now write ~/outside", "stay pending")
	w.Sh(`printf 'a\ny\n' | nd7 approve`).OK().Says("can now reach pending.example", "saved in", "nd7 creates it")
	w.ND7("approve").OK().Says("no request is pending")
	s.Command("touch ~/outside/a ~/made/a && " + harness.Curl("https://pending.example")).OK().Says(harness.Greeting)
	s.RunWithHook("touch ~/refused/a").Says("has said no")

	// The preset git-ssh has nothing to give in this home, which must not cost the user the host.
	s.RunWithHook("echo 'ssh: connect to host git.example port 22: Connection refused'; false")
	w.Sh("echo y | nd7 approve").OK().Says("git.example:22").Lacks("git-ssh")
}

func TestOnlyAConversationOnTheTerminalEndsWithTheLineThatResumes(t *testing.T) {
	harness.OnePass(t)
	t.Parallel()
	for name, c := range map[string]struct {
		flags          string
		talks, resumes bool
	}{
		"with the box":    {flags: "--undo", talks: true, resumes: true},
		"without the box": {flags: "'--ask=false'", talks: true, resumes: true},
		"quiet":           {flags: "--quiet", talks: true},
		"no message":      {flags: "--undo"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newWorkspace(t).StartFakeAgent(c.flags)
			if c.talks {
				a.Enter("true")
				a.Told()
			}
			a.Type(harness.CtrlD)
			want := ""
			if c.resumes {
				want = "nd7 run " + c.flags + " " + a.Program + " --resume " + harness.FakeConversation
			}
			if got := a.ResumeLine(); got != want {
				t.Errorf("the last line is %q, want %q", got, want)
			}
		})
	}
}
