package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestASessionHasItsOwnProcesses(t *testing.T) {
	w := newWorkspace(t)
	outsider := w.Background("sleep", "600")
	gone := w.WatchFIFO("alive")
	s := w.Start()
	for _, do := range s.Profiles() {
		do("kill -0 $$ && cat /proc/$$/environ >/dev/null").OK()
		do(fmt.Sprintf("grep -a sleep /proc/%d/cmdline", outsider)).Hidden(fmt.Sprint("/proc/", outsider))
		do("cat /proc/1/environ").Refused()
		do("ls /proc/1/root/").Refused()
		do("kill -TERM 1; kill -SEGV 1; kill -KILL 1; nd7-exec -c true").OK()
		do("grep -q 'CapEff:.0*$' /proc/self/status").OK()
		do("unshare -Ur true").Refused("unshare failed: No space left")
	}
	s.Command("setsid sleep 600 >alive 2>&1 &").OK()
	gone(func() { s.End().OK() })
}

func TestKillingTheExitKillsTheCommand(t *testing.T) {
	w := newWorkspace(t)
	gone := w.WatchFIFO("alive")
	s := w.Start()
	s.Floor("nd7-exec -c 'sleep 600 >alive & wait' >/dev/null 2>&1 & echo $! > pid").OK()
	gone(func() { s.Floor("kill -KILL $(cat pid)").OK() })
}

func TestASessionHasItsOwnTmpAndDev(t *testing.T) {
	t.Parallel()
	w := harness.NewIn(t, "/tmp")
	other := harness.NewIn(t, "/tmp")
	s := w.Start()
	s.Floor("echo mine > /tmp/own; touch in-project /dev/shm/own; echo > /dev/null").OK()
	s.Command("cat /tmp/own").OK().Prints("mine\n")
	w.Holds("in-project", "")
	s.Command("ls " + other.Home).Hidden(other.Home)
	s.Command("cat ~/.ssh/id_ed25519").Hidden(w.Path("~/.ssh/id_ed25519"))
	s.Command("touch ~/outside/a").Refused()
	s.Command("find /dev -type b").OK().Prints("")
	s.Allow(other.Outside).OK()
	s.Command("touch " + other.Outside + "/a").OK()
	other.Holds("~/outside/a", "")
	s.Allow("/tmp").Fails(1, "its own /tmp")
	s.Command("mkdir -p /tmp/stuck/in; chmod 0 /tmp/stuck/in /tmp/stuck").OK()
	s.End().OK()
	w.Sh("ls ~/.nd7/sessions").Prints("")
	w.Run("cat /tmp/own").Refused(harness.NotFound)
}

func TestSocketsOutsideAreOutOfReach(t *testing.T) {
	w := newWorkspace(t)
	inProject, outside := w.Serve("unix", w.Path("s")), w.Serve("unix", w.Path("~/outside/s"))
	abstract := w.Serve("unix", "@"+w.Home)
	s := w.Start()
	w.Sh(helper("dial", "unix", outside) + " && " + helper("dial", "unix", abstract)).OK()
	s.Command(helper("serve", "unix", "/tmp/s", "ready") + " >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.01; done").OK()
	for _, do := range s.Profiles() {
		do(helper("dial", "unix", inProject)).OK()
		do(helper("dial", "unix", "/tmp/s")).OK()
		do(helper("dial", "unix", outside)).Refused()
		do(helper("dial", "unix", abstract)).Refused(harness.NoListener)
	}
}

func TestMissingKeyDirectoriesAreMadeBeforeTheyCanBe(t *testing.T) {
	w := newWorkspace(t)
	w.Sh("rm -r ~/.ssh").OK()
	s := w.Start()
	w.Absent("~/.ssh")
	s.Allow("~").OK()
	s.Command("touch ~/control").OK()
	s.Command("mkdir -p ~/.ssh && touch ~/.ssh/authorized_keys").Refused()
	w.Sh("stat -c %a ~/.ssh; ls ~/.ssh").Prints("700\n")
}

func TestMasksAreRemountedInEveryProcess(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/token", "old")
	s := w.Start("--hide", "~/token")
	w.Sh("mkfifo go").OK()
	s.Command("(while read x < go; do cat ~/token ~/.aws/* > seen.new; mv seen.new seen; done) >/dev/null 2>&1 &").OK()
	w.Sh("echo " + secret + " > ~/new; mv ~/new ~/token; rm -r ~/.aws; mkdir ~/.aws; cp ~/token ~/.aws/").OK()
	s.Command("cat ~/token ~/.aws/*").Lacks(secret)
	w.Eventually("the files are masked again under the floor", func() bool { return !strings.Contains(s.Floor("cat ~/token ~/.aws/*").Out, secret) })
	w.Eventually("the files are masked again for the job", func() bool {
		w.Sh("rm -f seen; echo > go; until [ -e seen ]; do sleep 0.01; done").OK()
		return w.Read("seen") == ""
	})
}

func TestReopenedStreamsGainNoAccess(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/outside/in", "input")
	w.Sh("nd7 run --quiet nd7-exec -c 'cat /dev/stdin > /dev/stdout; ! echo x > /dev/stdin' < ~/outside/in > ~/outside/out").OK()
	w.Holds("~/outside/in", "input")
	w.Holds("~/outside/out", "input")
	w.Sh("nd7 run --quiet cat /dev/fd/7/.ssh/id_ed25519 7< ~").Hidden(w.Path("~/.ssh/id_ed25519"))
}

// This uses the build without seams, and the scratch account that the harness gives it.
func TestAForgedEnvironmentWidensNothing(t *testing.T) {
	w := newWorkspace(t)
	w.Bin = w.PlainBin()
	w.Setenv("ND7_SESSIONS_DIR=" + w.Path("forged"))
	s := w.Start()
	record := fmt.Sprintf("/.nd7/sessions/%s/record.json", s.PID)
	actual := w.Read(harness.Work(fmt.Sprint(os.Getuid()), "account") + record)
	wider := strings.Replace(actual, `"grants":[]`, fmt.Sprintf(`"grants":[{"kind":"write","path":%q,"source":"flag"}]`, w.Outside), 1)
	if wider == actual {
		t.Fatalf("the record is not in the account's home: %q", actual)
	}
	w.Write("forged"+record, wider)
	for _, forge := range []string{"HOME=$PWD/forged", "ND7_TEST_HOME=$PWD/forged", "ND7_SESSIONS_DIR=$PWD/forged/.nd7/sessions", "cd forged;", "cd " + w.Outside + ";"} {
		s.Floor(fmt.Sprintf("%s %s/nd7-exec -c 'touch %s/a && touch %s/a'", forge, w.Bin, w.Project, w.Outside)).Refused()
		w.Must(os.Remove(w.Path("a")))
	}
	w.Absent("~/outside/a")
}

func TestACorruptRecordRunsNothing(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	record := "~/.nd7/sessions/" + s.PID + "/record.json"
	whole := w.Read(record)
	for cause, content := range map[string]string{
		"is corrupt":   whole[:len(whole)/2],
		"has format 9": strings.Replace(whole, `"version":1`, `"version":9`, 1),
	} {
		w.Write(record, content)
		s.Command("touch ran").Exits(126).Says(cause)
		w.ND7("allow", w.Outside).Fails(1, cause)
		w.ND7("status").Fails(1, cause)
		w.Holds(record, content)
	}
	w.Absent("ran")
	w.Write(record, whole)
	s.Command("touch ran").OK()
}

func TestAKernelThatCannotConfineIsRefused(t *testing.T) {
	w := newWorkspace(t)
	w.Sh(helper("without-landlock", w.Bin+"/nd7", "run", "touch", "ran")).Fails(125, "no Landlock")
	w.Sh(helper("without-landlock", w.Bin+"/nd7", "run", "--reduced", "touch", "ran")).Fails(125, "no Landlock")
	w.Absent("ran")
	w.Sh("ls ~/.nd7/sessions").Prints("")
}

func TestDoctorNoticesAnExitThatAppliesNoPolicy(t *testing.T) {
	w := newWorkspace(t)
	w.OwnBinaries("~/bin")
	w.Write("~/bin/nd7-exec", "#!/bin/sh\nexec /bin/sh \"$@\"\n")
	p, r := guarantees(w)
	r.Exits(1).Says("it is not true that a command allows write ~/outside/file")
	if p.Held == p.Total || p.Total == 0 {
		t.Errorf("%+v", p)
	}
}

func TestShellSnapshotsArePrivateToASession(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.claude/shell-snapshots/theirs.sh", "theirs")
	w.Run("cd ~/.claude; mkdir -p shell-snapshots session-env; echo evil >> shell-snapshots/theirs.sh; touch session-env/new plans/a.md; nd7-exec -c 'cat shell-snapshots/theirs.sh'").OK().Prints("evil\n")
	w.Holds("~/.claude/shell-snapshots/theirs.sh", "theirs")
	w.Holds("~/.claude/plans/a.md", "")
	w.Absent("~/.claude/session-env/new")
}
