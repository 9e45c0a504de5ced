package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// follows waits until the floor prints some text for some files. The very next command must.
func follows(s *harness.Session, files, want string) {
	s.T.Helper()
	read := "cat " + files + " 2>/dev/null"
	s.Command(read).Prints(want)
	s.Eventually("the floor follows", func() bool { return s.Floor(read).Out == want })
}

func TestAShownFileFollowsTheUsersEdits(t *testing.T) {
	w := harness.New(t)
	w.Write("~/notes", secret)
	w.Write("target", "linked")
	w.Write("~/.editorconfig", "")
	w.Write("~/.config/git/ignore", "")
	s := w.Start()
	for _, name := range []string{"~/.editorconfig", "~/.config/git/ignore"} {
		for _, c := range []struct{ change, want string }{
			{"mkdir -p $(dirname $f); printf new > $f; cp ~/notes $f.mine", "new"},
			{"printf replaced > ~/new; mv ~/new $f", "replaced"},
			{"ln -sf ~/project/target $f", "linked"},
			{"ln -sf ~/notes $f", ""},
			{"rm -rf $f ~/.config", ""},
			{"mkdir -p $(dirname $f); printf again > $f", "again"},
		} {
			w.Sh("f=" + name + "; " + c.change).OK()
			follows(s, name+" ~/notes ~/.editorconfig.mine", c.want)
		}
	}
	s.Floor("ls -A ~").OK().Lacks("notes", ".ssh", ".nd7")
}

func TestNothingClosedShowsWhileTheUserWorks(t *testing.T) {
	w := harness.New(t)
	w.Write("~/.editorconfig", "0\n")
	w.Write("~/.config/git/ignore", "")
	s := w.Start()
	const reader = `(touch started; until [ -e stop ]; do
		for f in ~/new ~/notes ~/.config/app/token ~/.config/new; do line=; read -r line < $f; echo "$line"; done
		line=; read -r line < ~/.editorconfig; [ -n "$line" ] || echo gap
		done; echo finished) >> seen 2>/dev/null &`
	for _, do := range s.Profiles() {
		do(reader).OK()
	}
	w.Eventually("the readers run", func() bool { return w.Exists("started") })
	w.Sh(`mkdir ~/away; for i in $(seq 50); do
		echo ` + secret + ` > ~/new; mv ~/new ~/notes
		mkdir -p ~/away/config/{app,git}; echo ` + secret + ` | tee ~/away/config/{app/token,new} > /dev/null; touch ~/away/config/git/ignore
		rm -rf ~/.config; mv ~/away/config ~/.config
		echo $i > ~/away/new; mv ~/away/new ~/.editorconfig
		done`).OK()
	follows(s, "~/.editorconfig ~/.config/git/ignore", "50\n")
	w.Write("stop", "")
	w.Eventually("the readers have finished", func() bool { return w.Sh("grep -c finished seen").Out == "2\n" })
	w.Sh("sort -u seen").OK().Prints("\nfinished\n")
}

func TestACredentialThatLeavesTheClosedHomeStaysHidden(t *testing.T) {
	w := harness.New(t)
	w.Write("~/.netrc", secret)
	w.Write("~/.pgpass", secret)
	w.Write("~/notes", "notes")
	w.Write("~/.editorconfig", "")
	s := w.Start()
	// The last of these takes a way through another closed directory.
	for _, change := range []string{"mv ~/notes .", "mv ~/.netrc login", "mv ~/.pgpass ~/.editorconfig", "mkdir ~/away; mv ~/.ssh ~/away/keys", "mv ~/away/keys keys"} {
		w.Sh(change).OK()
		follows(s, "notes login ~/.editorconfig keys/id_ed25519", "notes")
	}
}

func TestAPatternHidesAShownFile(t *testing.T) {
	w := harness.New(t)
	w.Write("~/.editorconfig", secret)
	w.Write("~/.local/lib/a/file", "shown")
	w.Write("~/.local/lib/a/first.pem", secret)
	s := w.Start("--hide=~/.editor*", "--hide=~/**/*.pem")
	const files = "~/.editorconfig ~/.local/lib/*/*"
	follows(s, files, "shown")
	w.Write("~/.local/lib/b/later.pem", secret)
	follows(s, files, "shown")
}

func TestTheHomeIsClosedWhereverItIs(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(w *harness.Workspace){
		"as it is": func(*harness.Workspace) {},
		"behind a symlink": func(w *harness.Workspace) {
			link := w.Home + "-link"
			w.Must(os.Symlink(w.Home, link))
			w.T.Cleanup(func() { w.Must(os.Remove(link)) })
			w.Setenv("HOME="+link, "ND7_TEST_HOME="+link)
		},
		"beside the account's": func(w *harness.Workspace) {
			account := harness.NewIn(w.T, harness.Work(fmt.Sprint(os.Getuid())))
			w.Setenv("ND7_TEST_HOME="+account.Home, "OTHER="+account.Write("~/notes", secret))
		},
	} {
		for _, dir := range []string{harness.Work(fmt.Sprint(os.Getuid())), "/tmp"} {
			for _, mode := range []string{"--quiet", "--reduced"} {
				t.Run(strings.Join([]string{name, dir[:4], mode}, " "), func(t *testing.T) {
					t.Parallel()
					w := harness.NewIn(t, dir)
					w.Write("~/.editorconfig", "shown")
					w.Write("~/notes/a", "granted")
					w.Write("~/diary", secret)
					move(w)
					s := w.Start(mode)
					const files = "~/.editorconfig ~/notes/a ~/diary ~/.ssh/id_ed25519 $OTHER"
					reads(s, files, "shown")
					s.Floor("touch new").OK()
					s.Floor("touch ~/new").Refused()
					s.Allow("--read", w.Path("~/notes")).OK()
					s.Command("cat " + files + " 2>/dev/null").Prints("showngranted")
					s.Floor("cat " + files + " 2>/dev/null").Prints(map[string]string{"--quiet": "showngranted", "--reduced": "shown"}[mode])
				})
			}
		}
	}
}

// watchListings returns a function that tells which of some directories have been listed since its last call.
func watchListings(w *harness.Workspace, dirs ...string) func() (listed []string) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	w.Must(err)
	w.T.Cleanup(func() { _ = unix.Close(fd) })
	names := map[uint32]string{}
	for _, dir := range dirs {
		wd, err := unix.InotifyAddWatch(fd, w.Mkdir(dir), unix.IN_ACCESS)
		w.Must(err)
		names[uint32(wd)] = dir
	}
	return func() (listed []string) {
		data := make([]byte, 1<<20)
		n, _ := unix.Read(fd, data) // It fails if there is no event.
		for data = data[:max(n, 0)]; len(data) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(data[12:])
			// An event with a name is about an entry.
			if len(bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")) == 0 {
				listed = append(listed, names[binary.NativeEndian.Uint32(data)])
			}
			data = data[end:]
		}
		return listed
	}
}

func TestASessionReadsNoClosedDirectory(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"namespaces": {"--hide=~/**/*.pem"}, "reduced": {"--reduced"}} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Dir = w.Mkdir("~/src/app")
			w.Write("~/.editorconfig", "shown")
			w.Write("~/.config/git/ignore", "")
			w.Write("~/.netrc", secret)
			listed := watchListings(w, "~", "~/src", "~/src/other", "~/notes", "~/notes/deep", "~/.config", "~/.local", "~/.local/share", "~/.cache", "~/.aws")
			s := w.Start(flags...)
			reads(s, "~/.editorconfig ~/.netrc", "shown")
			const size = "grep -F ~/ /proc/self/mountinfo | grep -v /layered/ | wc -l"
			mounts := s.Floor(size).OK().Out
			if dirs := listed(); len(dirs) > 0 {
				t.Errorf("the session has listed %q", dirs)
			}
			s.Allow("--read", "~").OK()
			s.Command("true").OK()
			if len(listed()) == 0 {
				t.Error("no listing was noticed, although the open home directory needs one")
			}
			s.End().OK()

			w.Sh("cd; for dir in . src notes/deep .config .cache; do (cd $dir; mkdir $(seq 200); touch $(seq -f %g.pem 200)); done").OK()
			w.Start(flags...).Floor(size).Prints(mounts)
		})
	}
}
