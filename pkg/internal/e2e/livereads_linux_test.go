package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// reads fails the test unless the floor and a command both print some text, at once, for some files.
func reads(s *harness.Session, files, want string) {
	s.T.Helper()
	for _, do := range s.Profiles() {
		do("cat " + files + " 2>/dev/null").Prints(want)
	}
}

func TestAGrantToReadReachesTheRunningProgram(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags               []string
		grant, file, closed string
	}{
		"a closed file":                     {grant: "~/notes/a", file: "~/notes/a", closed: "~/notes/b"},
		"a closed directory":                {grant: "~/notes/a", file: "~/notes/a/f", closed: "~/notes/b"},
		"a credential":                      {grant: "~/.netrc", file: "~/.netrc", closed: "~/.pgpass"},
		"a file among credentials":          {grant: "~/.ssh/config", file: "~/.ssh/config", closed: "~/.ssh/id_ed25519"},
		"the home directory":                {grant: "~", file: "~/notes/a", closed: "~/.netrc"},
		"the directory above the project":   {grant: "~/src", file: "~/src/lib/f", closed: "~/notes"},
		"a credential in an open home":      {flags: []string{"--without=home"}, grant: "~/.ssh/config", file: "~/.ssh/config", closed: "~/.ssh/id_ed25519"},
		"a hidden file in the project":      {flags: []string{"--hide=.env", "--hide=key"}, grant: ".env", file: ".env", closed: "key"},
		"a hidden directory in the project": {flags: []string{"--hide=keys", "--hide=keys/b"}, grant: "keys", file: "keys/a", closed: "keys/b"},
		"a file in a hidden directory":      {flags: []string{"--hide=keys"}, grant: "keys/a", file: "keys/a", closed: "keys/b"},
		"a match of a pattern":              {flags: []string{"--hide=*.pem"}, grant: "a.pem", file: "a.pem", closed: "b.pem"},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Project = w.Mkdir("~/src/app")
			w.Dir = w.Project
			w.Write(c.file, "granted")
			w.Write(c.closed, secret)
			s := w.Start(c.flags...)
			both := c.file + " " + c.closed
			for range 2 {
				reads(s, both, "")
				s.Allow("--read", c.grant).OK().Lacks("--restart")
				reads(s, both, "granted")
				s.Floor("echo changed > " + c.file).Refused()
				s.Floor("touch new && /bin/pwd").OK().Prints(w.Project + "\n")
				s.Revoke("--read", c.grant).OK()
			}
			reads(s, both, "")
			s.Floor("touch new && /bin/pwd").OK().Prints(w.Project + "\n")
			s.End().OK()
		})
	}
}

func TestAGrantToReadInTheRealTemporaryDirectory(t *testing.T) {
	w := harness.New(t)
	dir, err := os.MkdirTemp("/tmp", "nd7-test-")
	w.Must(err)
	defer func() { w.Must(os.RemoveAll(dir)) }()
	w.Write(dir+"/a/file", "a")
	w.Write(dir+"/a/key", secret)
	w.Write(dir+"/b", "b")
	s := w.Start("--hide", dir+"/a/key")
	s.Floor("mkdir " + dir + " && printf own > " + dir + "/b").OK()
	for _, step := range []struct{ verb, path, want string }{
		{"allow", "/a", "aown"}, {"allow", "", "ab"}, {"revoke", "/a", "ab"}, {"allow", "/a", "ab"}, {"revoke", "", "aown"}, {"revoke", "/a", "own"},
	} {
		w.ND7(step.verb, "--read", dir+step.path).OK()
		reads(s, dir+"/a/file "+dir+"/a/key "+dir+"/b", step.want)
	}
	// A mount there would take the session's own /tmp away from the program.
	s.Allow("--read", "/tmp").OK().Says("and not its program")
	s.Floor("touch /tmp/new").OK()
}

func TestAGrantToWriteAClosedPathLetsTheProgramReadIt(t *testing.T) {
	w := harness.New(t)
	w.Write("~/lib/file", "text")
	s := w.Start()
	reads(s, "~/lib/file", "")
	s.Allow("~/lib").OK()
	reads(s, "~/lib/file", "text")
	s.Floor("touch ~/lib/new").Refused()
	s.Command("touch ~/lib/new").OK()
	s.Revoke("~/lib").OK()
	reads(s, "~/lib/file", "")
}

func TestAPresetsReadRulesReachTheRunningProgram(t *testing.T) {
	w := harness.New(t)
	w.Write("~/.config/gh/hosts.yml", "login")
	s := w.Start()
	reads(s, "~/.config/gh/hosts.yml", "")
	s.Allow("--preset", "gh").OK()
	reads(s, "~/.config/gh/hosts.yml ~/.ssh/id_ed25519", "login")
	s.Revoke("--preset", "gh").OK()
	reads(s, "~/.config/gh/hosts.yml", "")
}

func TestAProcessKeepsItsDirectoryWhileGrantsChange(t *testing.T) {
	w := harness.New(t)
	w.Write("~/notes/a/file", "text")
	s := w.Start()
	s.Allow("--read", "~/notes/a").OK()
	s.Floor("mkfifo /tmp/ask /tmp/answer; (cd ~/notes/a; while read < /tmp/ask; do { /bin/pwd; cat file; } > /tmp/answer 2>&1; done) >/dev/null 2>&1 &").OK()
	for _, change := range []string{"allow --read ~/notes", "allow --read ~", "revoke --read ~/notes", "revoke --read ~"} {
		w.Sh("nd7 " + change).OK()
		s.Floor("echo > /tmp/ask; cat /tmp/answer").Prints(w.Path("~/notes/a") + "\ntext")
	}
}

func TestARevokeHoldsWhileND7IsSuspended(t *testing.T) {
	harness.OnePass(t)
	w := harness.New(t)
	w.Write("~/notes", "text")
	s := w.Start()
	s.Allow("--read", "~/notes").OK()
	reads(s, "~/notes", "text")
	w.Must(s.Process.Process.Signal(syscall.SIGSTOP))
	defer func() { w.Must(s.Process.Process.Signal(syscall.SIGCONT)) }()
	s.Revoke("--read", "~/notes").OK().Says("has not confirmed")
	w.Eventually("the floor follows", func() bool { return s.Floor("cat ~/notes").Code != 0 })
}

func TestAGrantNeverShowsAHiddenFileForAMoment(t *testing.T) {
	w := harness.New(t)
	hidden := []string{"~/.netrc", "~/.netrc.bak", "~/.ssh.old/key", "~/notes/deep/a.pem", "keys/deep/b"}
	for _, name := range hidden {
		w.Write(name, secret+"\n")
	}
	w.Write("~/notes/deep/file", "notes\n")
	w.Write("keys/deep/a", "a\n")
	s := w.Start("--hide=~/**/*.pem", "--hide=keys", "--hide=keys/deep/b")
	s.Floor(`(until [ -e stop ]; do for f in ~/notes/deep/file keys/deep/a ` + strings.Join(hidden, " ") + `; do
		read -r line < $f && echo "$line"; done; done; touch stopped) > seen 2>/dev/null &`).OK()
	for range 5 {
		for _, path := range []string{"~/notes", "~", "keys"} {
			s.Allow("--read", path).OK()
			reads(s, strings.Join(hidden, " "), "")
			s.Revoke("--read", path).OK()
		}
	}
	s.Allow("--read", "~", "--read", "keys").OK()
	w.Eventually("the reader sees what is granted", func() bool { return w.Sh("sort -u seen | wc -l").Out >= "2" })
	w.Write("stop", "")
	w.Eventually("the reader has finished", func() bool { return w.Exists("stopped") })
	w.Sh("sort -u seen").Prints("a\nnotes\n")

	w.Write("~/notes/later/c.pem", secret)
	w.Write("~/.pgpass~", secret)
	w.Write("~/notes/later/file", "later")
	const later = "cat ~/notes/later/c.pem ~/.pgpass~ ~/notes/later/file 2>/dev/null"
	s.Command(later).Prints("later")
	w.Eventually("the floor follows", func() bool { return s.Floor(later).Out == "later" })
}

func TestAGrantToReadOpensNoSocketAndNoFIFO(t *testing.T) {
	t.Parallel()
	for _, abi := range []int{6, harness.ABI()} {
		t.Run(fmt.Sprint(abi), func(t *testing.T) {
			w := harness.New(t)
			w.Setenv(fmt.Sprint("ND7_TEST_MAX_ABI=", abi))
			w.Write("~/run/deep/file", "text")
			w.Sh("mkfifo ~/run/deep/fifo").OK()
			socket := w.Serve("unix", w.Path("~/run/deep/s"))
			connect := harness.Helper("dial", "unix", socket)
			w.Sh(connect + "; : <> ~/run/deep/fifo").OK()
			s := w.Start()
			for _, path := range []string{"~/run", "~"} {
				s.Allow("--read", path).OK()
				for _, do := range s.Profiles() {
					do("cat ~/run/deep/file").OK().Prints("text")
					do(connect).Refused()
					do(": <> ~/run/deep/fifo").Refused()
				}
			}
		})
	}
}

func TestAGrantToReadBelowAWritableDirectoryOpensNoSocket(t *testing.T) {
	w := harness.New(t)
	dir, err := os.MkdirTemp("/tmp", "nd7-test-")
	w.Must(err)
	defer func() { w.Must(os.RemoveAll(dir)) }()
	w.Write(dir+"/file", "text")
	connect := harness.Helper("dial", "unix", w.Serve("unix", dir+"/s"))
	w.Sh(connect).OK()
	live := w.Start()
	live.Allow("--read", dir).OK()
	for _, s := range []*harness.Session{live, w.Start("--read", dir)} {
		for _, do := range s.Profiles() {
			do("cat " + dir + "/file").OK().Prints("text")
			do(connect).Exits(1).Lacks(harness.Greeting)
		}
	}
}

func TestARevokeReachesAHiddenDirectoryThatWasMoved(t *testing.T) {
	t.Parallel()
	for _, granted := range []string{"keys", "keys/a"} {
		t.Run(granted, func(t *testing.T) {
			w := harness.New(t)
			w.Write("keys/a", "a")
			s := w.Start("--hide=keys")
			s.Allow("--read", granted).OK()
			reads(s, "keys/a", "a")
			w.Sh("mv keys moved").OK()
			s.Revoke("--read", granted).OK()
			reads(s, "keys/a moved/a", "")
		})
	}
}
