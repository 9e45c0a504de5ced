package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/sbpleval"
)

func TestApplyInEachMode(t *testing.T) {
	for name, prepare := range map[string]func(*harness.Workspace) []string{
		"open home": func(w *harness.Workspace) []string { w.Write(harness.ConfigFile, "without: [home]\n"); return nil },
		"open home, reduced": func(w *harness.Workspace) []string {
			w.Write(harness.ConfigFile, "without: [home]\n")
			return []string{"--reduced"}
		},
		"reduced": func(*harness.Workspace) []string { return []string{"--reduced"} },
		"mac":     func(w *harness.Workspace) []string { w.PlayMac(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := withLines(t)
			w.Run("echo agent >> lines; git commit -qam agent", append(prepare(w), "--workspace", "a")...).OK()
			w.Sh("sed -i s/^1$/user/ lines; git commit -qam user").OK()
			applyA(w).OK()
			w.Sh("git status --porcelain; git show HEAD:lines | grep '[a-z]'").Prints("user\nagent\n")
		})
	}
}

// withMuchToApply returns a function that checks the outcome of an apply which adds, merges and removes files, and merges commits.
func withMuchToApply(w *harness.Workspace) (applied func()) {
	inA(w, "mkdir many; for i in $(seq 50); do echo $i > many/$i; done; sed -i s/^1$/agent/ lines; git add .; git commit -qm agent; echo rest >> lines; rm -r sub")
	w.Sh("sed -i s/^10$/user/ lines; git commit -qam user; sed -i s/^15$/unsaved/ lines").OK()
	return func() {
		w.Sh("git status --porcelain; grep '[a-z]' lines; ls many | wc -l; git fsck --no-dangling; git rev-list --count HEAD").OK().
			Prints(" M lines\n D sub/file\nagent\nuser\nunsaved\nrest\n50\n5\n")
	}
}

// The kill comes as apply is about to change something in a directory. Each is then finished, or undone.
func TestAKilledApplyLosesNothing(t *testing.T) {
	harness.OnePass(t)
	for i, dir := range []string{"sub", ".git/objects/pack", ".", "many", ".git", ".git/logs/refs/heads", ".git/refs/heads"} {
		t.Run(dir, func(t *testing.T) {
			w := withLines(t)
			w.Need("strace")
			applied := withMuchToApply(w)
			before := w.Sh(projectState).Out
			w.Sh(fmt.Sprintf("strace -f -b execve -o /dev/null -P %q -e inject=renameat,unlinkat:signal=KILL nd7 workspace apply a --yes; echo $?", w.Path(dir))).Says("\n137\n")
			w.Sh("grep -q unsaved lines && git fsck --no-dangling && find .git -name '*.lock' -delete").OK()
			if i%3 == 0 {
				w.ND7("undo", "--yes").OK()
				w.Sh(projectState).Prints(before)
			}
			w.ND7("workspace", "discard", "a").Exits(1).Says("never applied")
			applyA(w).OK()
			applied()
		})
	}
}

func TestApplyOnAFullDiskFinishesOrChangesNothing(t *testing.T) {
	harness.NeedRoot(t)
	w := withLines(t)
	w.MountAt("~/volume", "-t tmpfs -o size=40m tmpfs")
	w.Setenv("ND7_TEST_HOME=" + w.Mkdir("~/volume/home"))
	w.Sh("cp -a . ~/volume/project").OK()
	w.Dir = w.Path("~/volume/project")
	applied := withMuchToApply(w)
	before := w.Sh(projectState).Out
	refusals := 0
	for room := 0; ; room = 2*room + 64<<10 {
		w.Sh(fmt.Sprintf("cat /dev/zero > ~/volume/filler; truncate -s -%d ~/volume/filler", room)).OK()
		result := applyA(w)
		w.Sh("rm ~/volume/filler").OK()
		if result.Code == 0 {
			break
		}
		if refusals++; refusals > 8 {
			result.OK()
		}
		w.Sh(projectState).Prints(before)
	}
	if refusals == 0 {
		t.Error("a full disk has not stopped apply")
	}
	applied()
}

// Git stops if it cannot have the status of each directory on the way to its own, or to its objects.
func TestAMacsProfileLetsTheGitOfAnApplyWork(t *testing.T) {
	w := withLines(t)
	w.PlayMac()
	inA(w, "git commit -q --allow-empty -m agent")
	// That Seatbelt enforces nothing, so git can keep its own profile.
	useGit(w, fmt.Sprintf(`PATH=/usr/bin:/bin; test "$1 $5" = "pack-objects incoming" && cp %[1]s/.nd7/workspaces/*/a/read-only/*/floor.sb %[1]s/profile && echo -n $GIT_DIR > %[1]s/own; exec git "$@"`, w.Home))
	w.ND7("workspace", "diff", "a").OK()
	profile, err := sbpleval.Parse(w.Read("~/profile"))
	w.Must(err)
	const read, write = "file-read-data", "file-write-data"
	own, copied := w.Read("~/own"), copyNamed(w, "a")
	want := map[sbpleval.Request]bool{
		{Op: write, Path: own + "/index"}: true, {Op: write, Path: "/dev/null"}: true, {Op: read, Path: copied + "/.git/objects/ab"}: true,
		{Op: write, Path: copied + "/.git/objects/ab"}: false, {Op: write, Path: w.Path("lines")}: false,
		{Op: read, Path: copied + "/lines"}: false, {Op: read, Path: copied + "-other/lines"}: false, {Op: read, Path: w.Path("~/.ssh/id_ed25519")}: false,
	}
	for _, dir := range []string{own, copied + "/.git/objects", w.Path(".git/objects")} {
		for ; dir != "/"; dir = filepath.Dir(dir) {
			want[sbpleval.Request{Op: "file-read-metadata", Path: dir, Directory: true}] = true
		}
	}
	for request, allowed := range want {
		if profile.Check(request).Allowed != allowed {
			t.Errorf("%s on %s: want allowed to be %v", request.Op, request.Path, allowed)
		}
	}
}
