package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestDoctorFindsProblemsAndItsFixesWork(t *testing.T) {
	harness.OnePass(t)
	t.Parallel()
	type problem struct {
		breakIt, check string
		status         doctor.Status
	}
	// Problems that different checks find share a run.
	for name, problems := range map[string][]problem{
		"a writable exit, an open ~/.nd7, a misnamed config and a stale session": {
			{"chmod g+w ~/tools/bin/nd7-exec", "nd7-exec", doctor.Fail},
			{"mkdir -m 755 ~/.nd7", "~/.nd7", doctor.Warn},
			{"touch ~/.nd7/config.yml", "config", doctor.Fail},
			{"mkdir -p ~/.nd7/sessions/99999999", "sessions", doctor.Warn},
		},
		"a writable directory and a shared ~/.nd7": {
			{"chmod o+w ~/tools/bin", "nd7-exec", doctor.Fail},
			{"mkdir -m 777 ~/.nd7", "~/.nd7", doctor.Fail},
		},
		"a dangling ~/.nd7": {{"ln -s missing/nd7 ~/.nd7", "~/.nd7", doctor.Fail}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.OwnBinaries("~/tools/bin")
			for _, p := range problems {
				w.Sh(p.breakIt).OK()
			}
			broken := w.Doctor()
			for _, p := range problems {
				w.Sh(broken.Check(p.check, p.status).Fix).OK()
			}
			fixed := w.Doctor()
			for _, p := range problems {
				fixed.Check(p.check, doctor.OK)
			}
		})
	}
}

func TestDoctorChangesNothing(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Write("~/.claude/settings.json", `{"disableAllHooks": true}`)
	const listing = "find ~ | sort"
	before := w.Sh(listing).Out
	report := w.Doctor()
	report.Check("hooks", doctor.Warn)
	report.Check("sign-in", doctor.Warn)
	w.ND7("doctor").Says("warn ", "nd7 setup").Lacks("\x1b")
	w.Sh(listing).Prints(before)

	tty := w.OnTerminal(w.Cmd("/bin/bash", "-c", "export TERM=xterm; nd7 doctor; NO_COLOR=1 nd7 doctor; sleep 600"))
	tty.Expect("\x1b[32;1mok")
	tty.Expect("\nok     nd7-exec")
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
	w.Write(harness.ConfigFile, "require_root_owned: true")
	w.Run("true").Fails(125, "require_root_owned")
	w.DoctorCheck("root-owned copy", doctor.Fail)

	for range 2 {
		w.Sh("umask 077; " + w.Bin + "/nd7 setup").OK()
		w.Sh("find ~/root/opt ! -perm 755; ls -A ~/root/opt/nd7/libexec").Prints("nd7-exec\n")
	}
	w.DoctorCheck("root-owned copy", doctor.OK)
	usedExit().Says(`"exit": "` + exit)
	w.ND7("run", "--write", "~", "sh", "-c", exit+" -c 'touch ran' && ! chmod 700 "+inKeg).OK().Lacks("nd7 setup")

	w.Sh("chmod o+w ~/root/opt").OK()
	w.Run("true").Fails(125, "is not root's own")
	w.Sh("chmod o-w ~/root/opt; chmod o+w ~/root").OK()
	w.Sh(w.DoctorCheck("folders above", doctor.Fail).Fix).OK()
	w.Sh("echo >> " + exit).OK() // as after an upgrade
	w.Write(harness.ConfigFile, "")
	w.DoctorCheck("root-owned copy", doctor.Warn)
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
	w.DoctorCheck("~/.nd7", doctor.OK)
	w.Must(os.Chmod(w.Home, 0o500))
	if c := w.DoctorCheck("~/.nd7", doctor.Fail); !strings.Contains(c.Detail, "cannot be made") {
		t.Errorf("%+v", c)
	}
}
