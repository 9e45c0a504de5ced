package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// doctorCheck runs nd7 doctor, and requires that the named check has the given status.
func doctorCheck(w *harness.Workspace, name string, want doctor.Status) doctor.Check {
	w.T.Helper()
	r := w.ND7("doctor", "--json")
	var report doctor.Report
	w.Must(json.Unmarshal([]byte(r.Out), &report))
	r.Exits(map[bool]int{true: 1}[report.Failed()])
	var found doctor.Check
	for _, c := range report.Checks {
		if (c.Fix == "") != (c.Status == doctor.OK) {
			w.T.Errorf("a problem, and only a problem, has a fix: %+v", c)
		}
		if c.Name == name {
			found = c
		}
	}
	if found.Status != want {
		w.T.Errorf("%s is not %s:\n%s", name, want, r.Out)
	}
	return found
}

func TestDoctorFindsProblemsAndItsFixesWork(t *testing.T) {
	for name, c := range map[string]struct {
		breakIt, check string
		status         doctor.Status
	}{
		"a writable exit":      {"chmod g+w ~/tools/bin/nd7-exec", "nd7-exec", doctor.Fail},
		"a writable directory": {"chmod o+w ~/tools/bin", "nd7-exec", doctor.Fail},
		"an open ~/.nd7":       {"mkdir -m 755 ~/.nd7", "~/.nd7", doctor.Warn},
		"a shared ~/.nd7":      {"mkdir -m 777 ~/.nd7", "~/.nd7", doctor.Fail},
		"a dangling ~/.nd7":    {"ln -s missing/nd7 ~/.nd7", "~/.nd7", doctor.Fail},
		"a misnamed config":    {"mkdir -m 700 ~/.nd7; touch ~/.nd7/config.yml", "config", doctor.Fail},
		"a stale session":      {"mkdir -p ~/.nd7/sessions/99999999", "sessions", doctor.Warn},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.OwnBinaries("~/tools/bin")
			w.Sh(c.breakIt).OK()
			w.Sh(doctorCheck(w, c.check, c.status).Fix).OK()
			doctorCheck(w, c.check, doctor.OK)
		})
	}
}

func TestDoctorChangesNothing(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.claude/settings.json", `{"disableAllHooks": true}`)
	const listing = "find ~ | sort"
	before := w.Sh(listing).Out
	doctorCheck(w, "hooks", doctor.Warn)
	doctorCheck(w, "sign-in", doctor.Warn)
	w.ND7("doctor").Says("warn ", "nd7 setup").Lacks("\x1b")
	w.Sh(listing).Prints(before)

	tty := w.OnTerminal(w.Cmd("/bin/bash", "-c", "export TERM=xterm; nd7 doctor; NO_COLOR=1 nd7 doctor; sleep 600"))
	tty.Expect("\x1b[32;1mok")
	tty.Expect("\nok     nd7-exec")
}

func TestDoctorKnowsRealClaudeCode(t *testing.T) {
	w := newWorkspace(t)
	w.UseClaude(harness.ClaudeVersions[0])
	doctorCheck(w, "Claude Code", doctor.OK)
	doctorCheck(w, "sign-in", doctor.OK)
}

// keg lays the binaries out as Homebrew does.
func keg(w *harness.Workspace) {
	w.OwnBinaries("~/brew/Cellar/nd7/1/bin")
	w.Sh("cd ~/brew; mkdir bin Cellar/nd7/1/libexec; mv Cellar/nd7/1/{bin,libexec}/nd7-exec; ln -s ../Cellar/nd7/1/bin/nd7 bin; chmod g+w bin Cellar").OK()
	w.Bin = w.Path("~/brew/bin")
}

func TestSetup(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	keg(w)
	w.Mkdir("~/root")
	exit, inKeg := w.Path("~/root/opt/nd7/libexec/nd7-exec"), w.Path("~/brew/Cellar/nd7/1/libexec/nd7-exec")
	usedExit := func() harness.Result { return w.ND7("policy", "--floor", "--format", "json").OK() }
	w.ND7("doctor").Says("Homebrew's directories").Lacks("chmod")
	w.ND7("run", "true").OK().Says("run `nd7 setup`")
	w.Write(configFile, "require_root_owned: true")
	w.Run("true").Fails(125, "require_root_owned")
	doctorCheck(w, "root-owned copy", doctor.Fail)

	for range 2 {
		w.Sh("umask 077; " + w.Bin + "/nd7 setup").OK()
		w.Sh("find ~/root/opt ! -perm 755; ls -A ~/root/opt/nd7/libexec").Prints("nd7-exec\n")
	}
	doctorCheck(w, "root-owned copy", doctor.OK)
	usedExit().Says(`"exit": "` + exit)
	w.ND7("run", "--write", "~", "sh", "-c", exit+" -c 'touch ran' && ! chmod 700 "+inKeg).OK().Lacks("nd7 setup")

	w.Sh("chmod o+w ~/root/opt").OK()
	w.Run("true").Fails(125, "is not root's own")
	w.Sh("chmod o-w ~/root/opt; chmod o+w ~/root").OK()
	w.Sh(doctorCheck(w, "folders above", doctor.Fail).Fix).OK()
	w.Sh("echo >> " + exit).OK() // as after an upgrade
	w.Write(configFile, "")
	doctorCheck(w, "root-owned copy", doctor.Warn)
	usedExit().Says(`"exit": "` + inKeg)

	w.ND7("setup", "--remove").OK()
	w.Absent("~/root/opt/nd7")
	w.Must(os.Symlink(w.Outside, w.Path("~/root/opt/nd7")))
	w.ND7("setup").Fails(1, "follows no symlink")
	w.ND7("setup", "--remove").Fails(1, "follows no symlink")
	w.Sh("ls ~/outside").Prints("")
}

func TestSetupRunsItselfThroughSudo(t *testing.T) {
	harness.NeedUser(t)
	w := newWorkspace(t)
	w.Must(os.Chmod(w.Write("~/tools/sudo", "#!/bin/sh\necho \"sudo got: $*\"; exec /bin/sleep 600"), 0o700))
	w.Setenv("PATH=" + w.Path("~/tools") + ":" + w.Bin)
	command := w.Bin + "/nd7 setup"
	w.ND7("setup").Fails(1, "only root").Says("sudo " + command).Lacks("sudo got")
	w.OnTerminal(w.Cmd("nd7", "setup")).Expect("sudo got: " + command + "\r\n")
	w.OnTerminal(w.Cmd("nd7", "setup", "--remove")).Expect("sudo got: " + command + " --remove")
	w.ND7("run", "--quiet", "nd7", "setup").Exits(1).Says("does not work inside a session")
}

func TestDoctorSaysWhenItsDirectoryCannotBeMade(t *testing.T) {
	harness.NeedUser(t)
	w := newWorkspace(t)
	doctorCheck(w, "~/.nd7", doctor.OK)
	w.Must(os.Chmod(w.Home, 0o500))
	if c := doctorCheck(w, "~/.nd7", doctor.Fail); !strings.Contains(c.Detail, "cannot be made") {
		t.Errorf("%+v", c)
	}
}

func TestMakeInstallFromAFreshClone(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	install := w.Cmd("/bin/bash", "-c", `git clone -q "$0" "$1/src" && umask 0 && make -C "$1/src" install PREFIX="$1/prefix" && rm -rf "$1/src"`, harness.Repo(), w.Home)
	install.Env = append(os.Environ(), "GOPROXY=off") // the caller's caches
	w.Do(install).OK()
	w.Sh(liveGrant(w.Path("~/prefix/bin/nd7"), w.Path("~/prefix/libexec/nd7-exec"))).OK()
	w.Holds("~/outside/granted", "")
}

// liveGrant is a script that runs a session in which a write fails, is allowed, and works.
func liveGrant(nd7, exit string) string {
	try := exit + " -c 'touch ~/outside/granted'"
	return "mkfifo tried go; " + nd7 + ` run bash -c "! ` + try + ` && echo > tried && read x < go && ` + try + `" &
		read -t 20 x <> tried && ` + nd7 + " allow --session $! ~/outside && echo > go && wait $!"
}
