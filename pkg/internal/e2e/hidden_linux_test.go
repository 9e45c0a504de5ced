package e2e

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAReplacedCredentialsFileIsNeverSeen(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.gitconfig", "0")
	s := w.Start()
	// The reader also checks that a visible file is never missing or empty while it is replaced.
	const reader = `(touch started; until [ -e stop ]; do
		for f in ~/.netrc ~/.netrc.tmp ~/.docker/config.json ~/.config/gh/hosts.yml; do line=; read -r line < $f; echo "$line"; done
		line=; read -r line < ~/.gitconfig; [ -n "$line" ] || echo gap
		done; echo finished) >> seen 2>/dev/null &`
	for _, do := range s.Profiles() {
		do(reader).OK()
	}
	w.Eventually("the readers run", func() bool { return w.Exists("started") })
	w.Sh(`mkdir -p ~/.docker ~/.config; for i in $(seq 100); do
		echo ` + secret + ` > ~/.netrc.tmp; mv ~/.netrc.tmp ~/.netrc
		echo ` + secret + ` > ~/outside/new; mv ~/outside/new ~/.docker/config.json
		mkdir ~/outside/gh; echo ` + secret + ` > ~/outside/gh/hosts.yml; rm -rf ~/.config/gh; mv ~/outside/gh ~/.config
		echo $i > ~/outside/new; mv ~/outside/new ~/.gitconfig
		done`).OK()
	w.Eventually("the floor sees the visible file's last version", func() bool { return s.Floor("cat ~/.gitconfig").Out == "100\n" })
	w.Write("stop", "")
	w.Eventually("the readers have finished", func() bool { return w.Sh("grep -c finished seen").Out == "2\n" })
	// {} is the copy of Docker's config without its secrets.
	w.Sh("grep -vx {} seen | sort -u").OK().Prints("\nfinished\n")
}

func TestTheHomeDirectoryLooksAsItIs(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.netrc", secret)
	s := w.Start(harness.OpenHome)
	const listing = `cd ~; find . -mindepth 1 -maxdepth 1 ! -name '.[a-z]*' -printf '%p %y %m %l\n' | sort; stat -c %a .; cat file link 2>&1; true`
	for _, change := range []string{
		"echo 1 > ~/file; ln -s file ~/link; mkfifo ~/fifo; mkdir -m 750 ~/dir",
		"echo 2 > ~/new; mv ~/new ~/file; ln -sfn dir ~/link",
		"rm -r ~/file ~/dir ~/fifo; mkdir ~/file; touch ~/dir",
	} {
		w.Sh(change).OK()
		want := w.Sh(listing).Out
		s.Command(listing).OK().Prints(want)
		w.Eventually("the floor follows", func() bool { return s.Floor(listing).Out == want })
		s.Command("touch ~/new").Refused()
	}
}

func TestAHiddenPathStaysHiddenWhenItIsMoved(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".env", secret)
	w.Write("public", "public")
	s := w.Start(harness.OpenHome, "--hide", ".env")
	s.Command("true").OK()
	w.Sh("mv ~/project ~/moved; mv ~/.ssh ~/outside/keys; mv ~/.aws ~/cloud").OK()
	w.Dir = w.Home
	const hidden = "cat .env ~/moved/.env ~/outside/keys/id_ed25519 ~/cloud/credentials 2>/dev/null; cat ~/moved/public"
	check := func() {
		t.Helper()
		s.Floor("cd; " + "nd7-exec -c '" + hidden + "'").OK().Prints("public")
		w.Eventually("the floor follows", func() bool { return s.Floor(hidden).Out == "public" })
	}
	s.Command("cat .env public").OK().Prints("public")
	check()
	// A grant makes a new mount namespace, and an editor a new file.
	s.Allow(w.Mkdir("~/granted")).OK()
	w.Sh("echo " + secret + " > ~/moved/new; mv ~/moved/new ~/moved/.env").OK()
	check()
}

func TestEditorsCopiesAreHidden(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.netrc~", secret)
	w.Write(".env", secret)
	w.Write(".env.swp", secret)
	w.Write(".env.example", "example")
	s := w.Start(harness.OpenHome, "--hide", ".env")
	w.Write("~/.netrc.swp", secret)
	w.Write("~/.notes.swp", "notes")
	s.Command("cat ~/.netrc~ ~/.netrc.swp .env.swp .env.example ~/.notes.swp 2>/dev/null").Prints("examplenotes")
	s.Allow("--read", "~/.netrc~", "--read", "~/.netrc.swp").OK()
	s.Command("cat ~/.netrc~ ~/.netrc.swp").OK().Prints(secret + secret)
}

func TestGitFindsARepositoryOfDotfiles(t *testing.T) {
	w := newWorkspace(t)
	w.Sh("git init -q ~/.config").OK()
	w.Dir = w.Mkdir("~/.config/editor")
	w.Run("git rev-parse --show-toplevel").OK().Prints(w.Sh("git rev-parse --show-toplevel").Out)
}

func TestCommandsOfOnePolicyShareANamespace(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	const namespace = "readlink /proc/self/ns/mnt"
	s.Command("sleep 600 >/dev/null 2>&1 &").OK()
	first := s.Command(namespace).OK().Out
	s.Command(namespace).Prints(first)
	s.Allow(w.Outside).OK()
	s.Command(namespace).OK().Lacks(first)
	// A file that one command inherits is not writable for the next.
	w.Write("~/log", "")
	w.Sh("nd7 run --quiet bash -c \"nd7-exec -c 'echo first > /dev/stdout' >&3; exec 4</dev/fd/3 3>&-; nd7-exec -c 'echo second > /dev/fd/4'\" 3>~/log").Refused()
	w.Holds("~/log", "first\n")
}

func TestManyGrantsNeedFewDescriptors(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	var flags string
	for i := range 600 {
		flags += " --write " + w.Mkdir(fmt.Sprint("~/g/", i))
	}
	w.Sh("git init -q; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first; for i in $(seq 200); do git worktree add -q trees/$i; done").OK()
	w.Sh("ulimit -n 1024; nd7 run --quiet" + flags + " nd7-exec -c 'touch ~/g/0/a ~/g/599/a && rm .git/config'").Refused()
	w.Holds("~/g/599/a", "")
}

func TestASessionWorksWithoutInotify(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"max_inotify_watches", "max_inotify_instances"} {
		t.Run(limit, func(t *testing.T) {
			w := newWorkspace(t)
			w.Need("unshare")
			w.OwnBinaries("~/bin")
			w.Write(".env", secret)
			w.Write(".gitignore", ".env")
			w.Write("inside.sh", "echo > ready; read < go; nd7-exec -c 'cat .env ~/late'")
			w.Sh("git init -q; mkfifo ready go; unshare -Ur bash -c 'echo 0 > /proc/sys/user/" + limit + `
				nd7 run --quiet --without home --hide .env bash inside.sh & read -t 60 <> ready
				cp .env new; mv new .env; echo visible > ~/late; echo > go; wait $!'`).OK().Prints("visible\n").Says("inotify has run out")
		})
	}
}

func TestAHiddenPathInADeadFUSEMount(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	if !w.Exists("/dev/fuse") {
		harness.Skip(t, "/dev/fuse")
	}
	w.Mkdir("~/.docker")
	w.Mkdir("~/.kube")
	// Closing the device ends the server before it has answered anything.
	w.Sh(`unshare -m bash -c 'for dir in ~/.docker ~/.kube; do
		mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other dead $dir 3<>/dev/fuse || exit; done
		ls ~/.docker; nd7 run --quiet nd7-exec -c "echo started; cat ~/.ssh/id_ed25519"'`).Says("not connected", "started").Lacks(secret)
}

func TestAProcessKeepsItsWorkingDirectory(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.netrc", secret)
	w.Dir = w.Mkdir("~/src/app")
	s := w.Start()
	for _, change := range []string{"mv ~/src ~/away", "mv ~/away ~/src", "mv ~/.netrc ~/src/login"} {
		w.Sh("cd; " + change).OK()
		s.Floor("(cd /; nd7-exec -c true)").OK()
		s.Floor("touch a").OK()
		w.Dir = w.Home
	}
	s.Command("/bin/pwd; ! cat ../login 2>/dev/null").OK().Prints(w.Path("~/src/app") + "\n")
}

func TestAnUntrackedHiddenFileIsNotCommittedAsEmpty(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".env", secret)
	const commit = "echo $RANDOM > new; git add -A && git commit -qm all"
	w.Run(commit, "--hide", ".env").Refused().Says("no .gitignore names the hidden ~/project/.env")
	w.Write(".gitignore", ".env\n")
	w.Run(commit, "--hide", ".env").OK().Lacks(".gitignore")
	w.Sh("git ls-files .env new").OK().Prints("new\n")
}

func TestAHiddenSymlinkStaysHiddenWhenAFileReplacesIt(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/dotfiles/netrc", secret)
	w.Write("~/dotfiles/npmrc", "registry=https://npm.test/\n_auth="+secret+"\n")
	w.Write("~/dotfiles/gh/hosts.yml", secret)
	w.Sh("cd; ln -s dotfiles/netrc .netrc; ln -s dotfiles/npmrc .npmrc; mkdir -p .config; ln -s ../dotfiles/gh .config/gh").OK()
	const read = "cat ~/.netrc ~/.npmrc ~/.config/gh/hosts.yml 2>/dev/null"
	w.Run(read, "--read", "~/.netrc", "--read", "~/.config/gh").OK().Prints(secret + "registry=https://npm.test/\n_auth=\n" + secret)
	s := w.Start()
	s.Command(read).Prints("registry=https://npm.test/\n_auth=\n")
	w.Sh("cd; sed -i s/^// .netrc .npmrc; rm .config/gh; cp -r dotfiles/gh .config").OK()
	s.Command(read).Prints("registry=https://npm.test/\n_auth=\n")
}
