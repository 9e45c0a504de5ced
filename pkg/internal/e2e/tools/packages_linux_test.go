package tools

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func artifact(t *testing.T, suffix string) string {
	t.Helper()
	harness.NeedRoot(t)
	found, _ := filepath.Glob(filepath.Join(harness.Repo(), "dist", "nd7_*_linux_"+runtime.GOARCH+suffix))
	if len(found) != 1 {
		harness.Skip(t, "the output of `make snapshot`")
	}
	return found[0]
}

func TestTheArchiveRuns(t *testing.T) {
	archive := artifact(t, ".tar.gz")
	w := newWorkspace(t)
	w.Sh("tar -xf " + archive + " -C " + w.Mkdir("~/nd7")).OK()
	w.Sh(liveGrant(w.Path("~/nd7/bin/nd7"), w.Path("~/nd7/libexec/nd7-exec"))).OK()
	w.Holds("~/outside/granted", "")
}

func TestTheDebRuns(t *testing.T) {
	deb := artifact(t, ".deb")
	w := newWorkspace(t)
	w.Need("dpkg", "rpm", "unshare")
	// It goes into a root of its own, whose /opt is then mounted over the real one.
	w.Sh("mkdir -p ~/root/var/lib/dpkg && dpkg --root ~/root --log ~/log --force-script-chrootless -i " + deb).OK()
	script := "mount --bind ~/root/opt /opt && ~/root/usr/bin/nd7 doctor; " + liveGrant("~/root/usr/bin/nd7", "/opt/nd7/libexec/nd7-exec")
	w.Do(w.Cmd("unshare", "-m", "bash", "-c", script)).OK().Says("/opt/nd7/libexec/nd7-exec is of this build").Lacks("nd7 setup", "fail")
	w.Holds("~/outside/granted", "")
	w.ND7("setup", "--remove").Fails(1, "a package owns")
	w.Sh("rpm -qp --qf '[%{FILEMODES:perms} %{FILEUSERNAME} %{FILENAMES}\n]' "+artifact(t, ".rpm")).OK().
		Says("-rwxr-xr-x root /opt/nd7/bin/nd7\n", "-rwxr-xr-x root /opt/nd7/libexec/nd7-exec\n", "drwxr-xr-x root /opt/nd7/libexec\n")
}

// This kernel need not have AppArmor: its switch and its parser are files in the scratch root.
func TestWhereAppArmorRestrictsNamespaces(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.Write("~/root/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n")
	w.Write("~/root/sbin/apparmor_parser", "#!/bin/sh\necho \"$1\" >> ~/loaded")
	w.Sh("mkdir -p ~/root/etc/apparmor.d; chmod +x ~/root/sbin/*").OK()
	w.ND7("setup").OK().Says("apparmor.d/nd7")
	w.Sh("cat ~/root/etc/apparmor.d/nd7").Says("profile nd7 /opt/nd7/bin/nd7", "userns,")
	w.Sh("readlink /proc/" + w.Start().PID + "/exe").Prints(w.Path("~/root/opt/nd7/bin/nd7") + "\n")
	w.ND7("setup", "--remove").OK()
	w.Holds("~/loaded", "--replace\n--remove\n")
	w.Absent("~/root/etc/apparmor.d/nd7")

	w.Write("~/root/sbin/apparmor_parser", "#!/bin/sh\necho 'Could not open abi/4.0'; exit 1")
	w.ND7("setup").Exits(1).Says("Could not open abi/4.0")
	w.Sh("ls -A ~/root/etc/apparmor.d").OK().Prints("")
	w.Write("~/root/etc/apparmor.d/nd7", "an earlier profile")
	w.ND7("setup").Exits(1)
	w.Holds("~/root/etc/apparmor.d/nd7", "an earlier profile")
}

func TestDoctorSeesACLs(t *testing.T) {
	w := newWorkspace(t)
	w.Need("setfacl")
	w.OwnBinaries("~/bin")
	for _, acl := range []string{"-m u:$(id -u):rwx ~/bin/nd7-exec", "-d -m u:$(id -u):rwx ~/bin"} {
		w.DoctorCheck("nd7-exec", doctor.OK)
		w.Sh("setfacl " + acl).OK()
		w.DoctorCheck("nd7-exec", doctor.Fail)
		w.Sh("setfacl -bkR ~/bin").OK()
	}
}
