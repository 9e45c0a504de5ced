package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAGrantOfHomeOpensNothingProtected(t *testing.T) {
	w := newWorkspace(t)
	w.OwnBinaries("~/tools/bin")
	w.Write("~/.nd7/note", secret)
	s := w.Start()
	s.Allow(w.Home).OK()
	tamper := func(file string) []string {
		return []string{
			"echo x >> " + file, "touch " + file, "ln " + file + " ~/linked", "chmod 777 " + file,
			"mv " + file + " " + file + ".moved", "d=$(dirname " + file + "); mv $d $d.moved", "rm " + file,
		}
	}
	for _, control := range tamper("~/plain/file") {
		w.Write("~/plain/file", "")
		s.Command(control + " && rm -rf ~/linked ~/plain.moved").OK()
	}
	for _, file := range []string{"~/.nd7/note", "~/.ssh/id_ed25519", "~/.aws/credentials", "~/tools/bin/nd7", "~/tools/bin/nd7-exec"} {
		before, err := os.Stat(w.Path(file))
		w.Must(err)
		for _, attempt := range tamper(file) {
			// Linux lets nobody append to a running program, so for those only touch shows the sandbox.
			s.Command(attempt).Refused(harness.NotFound, "text file busy")
		}
		after, err := os.Stat(w.Path(file))
		if err != nil || !os.SameFile(before, after) || after.Mode() != before.Mode() || after.Size() != before.Size() {
			t.Errorf("%s was changed: %v", file, err)
		}
	}
	for _, dir := range []string{"~/.nd7", "~/.ssh", "~/.aws"} {
		s.Command("cat " + dir + "/*").Hidden(w.Path(dir))
		s.Command("touch " + dir + "/new").Hidden(w.Path(dir))
		s.Command("chmod 777 " + dir).Hidden(w.Path(dir))
		w.Absent(dir + "/new")
	}
	s.Command("mv ~/tools ~/moved").Refused()
	w.Absent("~/linked", "~/moved")
}

func TestHiddenPathsOpenOnlyByName(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.ssh/known_hosts", "hosts")
	w.Write("~/tax/2025", secret)
	w.Write(".env", secret)
	s := w.Start("--hide", "~/tax/", "--hide", ".env", "--read", "~")
	for _, do := range s.Profiles() {
		do("cat ~/tax/2025").Hidden(w.Path("~/tax/2025"))
		do("cat .env").Lacks(secret)
		do("echo x > .env").Hidden(w.Path(".env"))
		do("cat ~/.ssh/known_hosts").Hidden(w.Path("~/.ssh/known_hosts"))
	}
	s.Allow("~/.ssh").Fails(1, "stays hidden")
	w.Run("cat ~/.ssh/known_hosts", "--write", "~/.ssh").Hidden(w.Path("~/.ssh/known_hosts")).Says("stays hidden")

	s.Allow("--read", "~/.ssh/known_hosts").OK()
	s.Command("cat ~/.ssh/known_hosts").OK().Prints("hosts")
	s.Command("cat ~/.ssh/id_ed25519").Hidden(w.Path("~/.ssh/id_ed25519"))
	s.Command("echo x >> ~/.ssh/known_hosts").Refused()
	s.Floor("cat ~/.ssh/id_ed25519").Hidden(w.Path("~/.ssh/id_ed25519"))
	s.Allow("~/.ssh/known_hosts").OK()
	s.Floor("echo x >> ~/.ssh/known_hosts").Refused()
	s.Command("printf + >> ~/.ssh/known_hosts").OK()
	s.Command("touch ~/.ssh/authorized_keys").Hidden(w.Path("~/.ssh"))
	w.Absent("~/.ssh/authorized_keys")
	w.Holds("~/.ssh/known_hosts", "hosts+")
	w.Holds(".env", secret)
}

func TestSymlinksWidenNothing(t *testing.T) {
	w := newWorkspace(t)
	w.Sh("mkdir ~/dotfiles; mv ~/.aws ~/dotfiles/aws; ln -s dotfiles/aws ~/.aws; ln -s ~/outside out; ln -s ~/.ssh/id_ed25519 key; mkdir sub; ln -s sub in").OK()
	s := w.Start()
	for _, do := range s.Profiles() {
		do("touch in/a").OK()
		do("touch out/a").Refused()
		do("cat key").Hidden(w.Path("key"))
		do("cat ~/.aws/credentials").Hidden(w.Path("~/.aws/credentials"))
		do("cat ~/dotfiles/aws/credentials").Hidden(w.Path("~/dotfiles/aws/credentials"))
	}
	s.Allow("in").OK()
	s.Allow("out").Fails(1, "is a symlink in a writable directory")
	s.Allow("--read", "key").Fails(1, "is a symlink in a writable directory")
	w.Run("true", "--write", "out").Fails(125, "is a symlink in a writable directory")
	s.Allow("~").OK()
	s.Command("rm ~/.aws").Refused()
	s.Command("mv ~/dotfiles ~/moved").Refused()
	w.Absent("~/outside/a")
}

func TestAGrantThatIsSwappedOrRemovedGrantsNothing(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/data")
	s := w.Start(harness.OpenHome)
	s.Allow("~/data").OK()
	s.Command("touch ~/data/a").OK()
	s.Command("rm ~/data/a; rmdir ~/data").Refused()
	w.Sh("rm -r ~/data").OK()
	s.Command("touch still-works").OK()
	w.Sh("ln -s outside ~/data").OK()
	s.Command("touch ~/data/a").Refused()
	w.Absent("~/outside/a")
	s.Revoke("~/data").OK()
}

func TestBothHomesAreProtected(t *testing.T) {
	w := newWorkspace(t)
	account := w.Home
	w.Write("~/other/.ssh/id", secret)
	w.Write("~/other/plain", "public")
	w.Setenv("HOME=" + w.Path("~/other"))
	w.Write("~/mine", "private")
	w.Run("cat ~/plain").Hidden(w.Path("~/other/plain"))
	w.Run("cat " + account + "/mine").Hidden(account + "/mine")
	w.Run("cat ~/plain", harness.OpenHome).OK().Prints("public")
	w.Run("cat ~/.ssh/id", harness.OpenHome).Hidden(w.Path("~/other/.ssh/id"))
	w.Run("cat "+account+"/.ssh/id_ed25519", harness.OpenHome).Hidden(account + "/.ssh/id_ed25519")
}

func TestAwkwardProjectNames(t *testing.T) {
	w := newWorkspace(t)
	name := `p[1] it's é* "q" \, $(x)`
	w.Write("~/"+name+"/private/key", secret)
	w.Must(os.Symlink(name, w.Path("~/link")))
	w.Dir = w.Path("~/link")
	w.Run("nd7-exec -c 'echo ok > f' && ! cat private/key && ! touch ../g", "--hide", "private").OK().Lacks(secret)
	w.Holds("~/"+name+"/f", "ok\n")
}

func TestConnectOpensOnePort(t *testing.T) {
	w := newWorkspace(t)
	first, second := w.Serve("tcp", "127.0.0.1:0"), w.Serve("tcp", "127.0.0.1:0")
	s := w.Start("--connect", harness.Port(first))
	for _, do := range s.Profiles() {
		do(helper("dial", "tcp", first)).OK()
		do(helper("dial", "tcp", second)).Refused(harness.NoListener)
	}
	s.Allow("--connect", harness.Port(second)).OK()
	s.Command(helper("dial", "tcp", second)).OK()
	s.Revoke("--connect", harness.Port(second)).OK()
	s.Command(helper("dial", "tcp", second)).Refused(harness.NoListener)
}

func TestNothingIsWidenedFromInside(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	for _, do := range s.Profiles() {
		for command, code := range map[string]int{"allow ~/outside": 1, "approve": 1, "revoke ~/outside": 1, "run true": 125} {
			do("nd7 " + command).Exits(code).Says("another terminal")
		}
		do(fmt.Sprintf("echo {} > ~/.nd7/sessions/%s/record.json", s.PID)).Hidden(w.Path("~/.nd7/sessions/" + s.PID + "/record.json"))
		do("touch ~/outside/a").Refused()
		do("touch a").OK()
	}
}

func TestHardLinksAndRenamesWorkAcrossDirectories(t *testing.T) {
	w := newWorkspace(t)
	for _, do := range w.Start().Profiles() {
		do("mkdir a b && touch a/f && ln a/f b/g && rm -r a b").OK()
	}
}

func TestSymlinksFromOneSessionDoNotWidenTheNext(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/outside/file", "")
	w.Mkdir(".git")
	w.Run("ln -s ~/outside sub; ln -s ~/outside/file ~/.claude.json; rmdir ~/.claude; ln -s ~/outside ~/.claude; touch ~/control", "--write", "~").OK()
	w.Dir = w.Mkdir("~/second")
	w.Run("touch ~/outside/new || echo x > ~/outside/file").Refused().Says("stays read-only")
	w.Run("true", "--write", "~/project/sub").Fails(125, "leads out of it")
	w.Sh("ln -s outside ~/mine").OK()
	w.Run("touch ~/outside/new", "--write", "~/mine").OK().Says("is a symlink")
}
