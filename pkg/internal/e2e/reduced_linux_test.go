package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestWithoutNamespacesND7SuggestsSysctlOrReduced(t *testing.T) {
	w := newWorkspace(t)
	w.Need("unshare")
	w.OwnBinaries("~/bin")
	without := func(script string) harness.Result {
		return w.Sh("unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; " + script + "'")
	}
	without("nd7 run touch ran").Fails(125, "user namespaces are not available").Says("max_user_namespaces", "nd7 run --reduced touch ran")
	w.Absent("ran")
	without("nd7 run --reduced --quiet touch ran").OK().Says("the isolation is weaker", "git's hooks")
	w.Holds("ran", "")
	without("nd7 doctor").Exits(1).Says("only `nd7 run --reduced` works here", "guarantees hold", "git's hooks").Lacks("it is not true")
	w.Sh(helper("without-namespaces", fmt.Sprint(int(syscall.ENOSPC)), w.Bin+"/nd7", "doctor", "--reduced")).OK().Says("sysctl user.max_user_namespaces", "in the reduced mode")
	w.ND7("doctor", "--reduced").OK().Says("in the reduced mode")
	w.Write("~/.nd7/config.yaml", "reduced: true\n")
	w.ND7("doctor", "--reduced=false").OK().Lacks("--reduced")
	without("nd7 run true").OK()
	w.Sh("ls ~/.nd7/sessions").Prints("")
}

// rename does not fall back to a copy, as mv does.
var rename = harness.NewHelper("rename", func(args []string) error { return os.Rename(args[0], args[1]) })

func TestTheReducedModeKeepsItsGuarantees(t *testing.T) {
	eachABI(t, func(w *harness.Workspace, abi int) {
		w.Write("~/.nd7/config.yaml", "reduced: true\n")
		var report doctor.Report
		r := w.ND7("doctor", "--json")
		w.Must(json.Unmarshal([]byte(r.Out), &report))
		if p := report.Guarantees; p.Held != p.Total || p.Total < 50 {
			w.T.Errorf("%+v: %+v", p, report.Checks)
		}

		outsider, abstract := w.Background("sleep", "600"), w.Serve("unix", "@"+w.Home)
		w.Write("~/outside/file", "kept")
		socket := w.Serve("unix", w.Path("~/outside/s"))
		s := w.Start()
		s.Command("sleep 600 >/dev/null 2>&1 & echo $! > job").OK()
		s.Command("kill $(cat job)").OK()
		for _, do := range s.Profiles() {
			do(`mkdir -p a b; touch a/f; ` + rename("a/f", "b/f") + ` || exit; echo > $TMPDIR/x; cat <<< x > /dev/stdout; ls ~ /`).OK()
			do("touch /tmp/nd7-not-its-own").Refused()
			do("nd7 allow ~/outside").Exits(1).Says("another terminal")
			// The session can do each of these exactly when nd7 warned that it can.
			for script, gap := range map[string]string{fmt.Sprint("kill -0 ", outsider): "signal your other", "chmod 600 ~/outside/file": "any file's mode"} {
				if (do(script).Code == 0) != strings.Contains(s.Said().Err, gap) {
					w.T.Errorf("%s does not go with %s", script, s.Said().Err)
				}
			}
			if (do(helper("dial", "unix", socket)).Code == 0) != (w.ND7("why", "connect", socket).Code == 0) {
				w.T.Error("nd7 why is wrong about a socket")
			}
			if abi >= 6 {
				do(helper("dial", "unix", abstract)).Refused()
			}
		}
		temp := strings.TrimSpace(s.Floor("echo $TMPDIR").Out)
		s.End().OK()
		w.Absent(temp)
	})
}

func TestTheReducedModeRefusesWhatItCannotEnforce(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".env", secret)
	w.Run("touch ran", "--reduced", "--hide", ".env").Fails(125, "cannot guard "+w.Path(".env"))
	w.Run("touch ran", "--reduced", "--network", "filter").Fails(125, "ports but not hosts")
	w.Absent("ran")
	s := w.Start("--reduced")
	s.Allow("~").Fails(1, "cannot guard")
	w.ND7("why", "write", ".git/hooks/pre-commit").OK()
	s.Command("git commit -q --allow-empty -m work && echo evil > .git/hooks/pre-commit").OK()
	s.End().OK().Says(".git/hooks/pre-commit", "nd7 approve")
	w.Absent(".git/hooks/pre-commit")
}

// poseAsBroker has the name of the directory that nd7-exec is to take for the session's, since that is a broker's one argument.
var poseAsBroker = harness.NewHelper("forged", func([]string) error {
	command := exec.Command("nd7-exec", "-c", "touch ~/outside/a")
	command.Stderr = os.Stderr
	return command.Run()
})

func TestOneReducedSessionCannotUseAnothersExit(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("ND7_TEST_MAX_ABI=4")
	wide, narrow := w.Start("--reduced", "--write", w.Outside), w.Start("--reduced")
	directory := w.Path("~/.nd7/sessions/" + wide.PID)
	narrow.Floor("cat " + directory + "/key").Refused()
	wide.Floor("cat " + directory + "/key").OK()
	// nd7-exec believes an ancestor that poses as a broker.
	w.Write("forged/key", "a guess")
	w.Must(os.Symlink(directory+"/exit.sock", w.Path("forged/exit.sock")))
	narrow.Floor("exec -a nd7-broker " + poseAsBroker()).Says("nd7-exec: ")
	w.Absent("~/outside/a")
	wide.Command("touch ~/outside/a").OK()
}

func TestTheReducedModeKillsOnlyItsOwnProcesses(t *testing.T) {
	w := newWorkspace(t)
	w.Sh("mkfifo done; bash -c 'exec nd7 run --reduced seq 2 > >(sort > out; echo > done)'; read < done").OK()
	w.Holds("out", "1\n2\n")
}

func TestAProjectFileThatReducedCannotKeepIsNotTrusted(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".nd7.yaml", "reduced: true\nnetwork: filter\n")
	w.ND7("trust", "--yes").Exits(1).Says("no session would start with it", "ports but not hosts")
	w.Run("true").OK().Says("not trusted")
	w.Write(".nd7.yaml", "reduced: true\n")
	w.ND7("trust", "--yes").OK()
}
