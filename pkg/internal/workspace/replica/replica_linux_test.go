package replica

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// home is a scratch directory. The project is ~/from/project, and its copy ~/to/copy.
type home struct {
	*testing.T
	dir string
	env []string
}

func newHome(t *testing.T, env ...string) home {
	h := home{T: t, dir: safefile.Resolve("/", t.TempDir())}
	h.env = append([]string{"HOME=" + h.dir, "PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}, env...)
	t.Cleanup(func() { _ = safefile.RemoveAll(h.dir) })
	h.sh("", `mkdir -p from/project to; printf '[user]\nname=A\nemail=a@example.com\n[protocol "file"]\nallow=always\n[init]\ndefaultBranch=main\n[core]\nfsync=none\n[gc]\nauto=0\n[maintenance]\nauto=false\n' > .gitconfig`)
	return h
}

const project, copied = "from/project", "to/copy"

func (h home) command(dir, script string) *exec.Cmd {
	cmd := exec.CommandContext(h.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Env = filepath.Join(h.dir, dir), h.env
	return cmd
}

func (h home) sh(dir, script string) string {
	h.Helper()
	out, err := h.command(dir, script).CombinedOutput()
	if err != nil {
		h.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

func (h home) try() (Report, error) {
	return Make(h.Context(), filepath.Join(h.dir, project), filepath.Join(h.dir, copied), new(Progress))
}

// make returns the text of the notes.
func (h home) make() (notes string) {
	h.Helper()
	report, err := h.try()
	if err != nil {
		h.Fatal(err)
	}
	for _, n := range report.Notes {
		notes += n.Text + "\n"
	}
	return notes
}

func (h home) equal(got, want string) {
	h.Helper()
	if got != want {
		h.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTheCopyHasEachFileAsItIs(t *testing.T) {
	h := newHome(t)
	h.sh(project, `mkdir -p a/b/c empty closed fixture.git/{objects,refs,worktrees}; echo 1 > a/b/c/file; ln a/b/c/file linked; touch yarn.lock fixture.git/{HEAD,x.lock} a/.git $'odd\n name'
		head -c 700001 /dev/urandom > large; echo 2 > closed/script; chmod 751 closed/script; chmod 444 large; chmod 666 yarn.lock; chmod 555 closed; chmod 1777 empty
		ln -s ~/.gitconfig out; ln -s a in; ln -s missing dangling; touch -hd '2001-02-03 04:05:06.123456789' in a/b large
		echo first > sparse; truncate -s 40M sparse hole; echo last >> sparse; echo data | dd of=sparse bs=1M seek=20 conv=notrunc status=none; mkfifo a/fifo`)
	const describe = `find . ! -type p -printf '%p %y %m %T@ %l\n' | sort; find . -type f -exec cksum {} + | sort`
	before := h.sh(project, describe)
	var progress Progress
	if _, err := Make(t.Context(), filepath.Join(h.dir, project), filepath.Join(h.dir, copied), &progress); err != nil {
		t.Fatal(err)
	}
	h.equal(h.sh(copied, describe), before)
	h.equal(h.sh(project, describe), before)
	h.equal(h.sh(copied, "find . -type p -o -type f -links +1; du -k sparse hole | awk '$1 > 2048'"), "")
	if text := progress.String(); !strings.Contains(text, "24 of 24 files") {
		t.Error(text)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	h := newHome(t)
	h.sh(project, "mkdir closed open; touch closed/file open/{file,secret}; chmod 0 closed open/secret")
	if os.Getuid() == 0 {
		const nobody = 65534
		h.sh("", "chmod 755 .. .; chmod 777 to")
		if err := unix.Setresuid(-1, nobody, -1); err != nil {
			t.Skip("it needs a user other than root")
		}
		defer func() { _ = unix.Setresuid(-1, 0, -1) }()
	}
	h.equal(h.make(), "the workspace lacks what could not be read: closed, open/secret\n")
	if !safefile.Exists(filepath.Join(h.dir, copied, "open/file")) {
		t.Error("the rest was not copied")
	}
}

func TestNoSymlinkThatIsSwappedInIsFollowed(t *testing.T) {
	h := newHome(t)
	h.sh(project, "mkdir dir ~/private; echo own | tee dir/file file; echo secret > ~/private/file; ln -s ~/private dir.link; ln -s ~/private/file file.link")
	ctx, stop := context.WithCancel(t.Context())
	var swapping sync.WaitGroup
	defer swapping.Wait()
	defer stop()
	swapping.Go(func() {
		for ctx.Err() == nil {
			for _, name := range []string{"dir", "file"} {
				path := filepath.Join(h.dir, project, name)
				_ = unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, path+".link", unix.RENAME_EXCHANGE)
				_ = os.WriteFile(path+".gone", nil, 0o600)
				_ = os.Remove(path + ".gone")
			}
		}
	})
	for i := range 150 {
		if _, err := Make(ctx, filepath.Join(h.dir, project), filepath.Join(h.dir, "to", strconv.Itoa(i)), new(Progress)); err != nil {
			t.Fatal(err)
		}
	}
	h.equal(h.sh("to", "find . -type f -exec cat {} + | sort -u"), "own\n")
}

func TestACopyStopsWhenItIsCancelled(t *testing.T) {
	h := newHome(t)
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if _, err := Make(ctx, filepath.Join(h.dir, project), filepath.Join(h.dir, copied), new(Progress)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if _, err := Make(t.Context(), h.dir, filepath.Join(h.dir, copied), new(Progress)); err == nil {
		t.Error("a project was copied into itself")
	}
}

// newRepositories makes ~/from/lib, which has the submodule ~/from/inner, and two commits in the project.
func newRepositories(t *testing.T, env ...string) home {
	h := newHome(t, env...)
	h.sh("from", `for r in inner lib project; do git init -q --template= $r; for i in 1 2; do echo $i > $r/f; git -C $r add f; git -C $r commit -qm $r$i; done; done
		cd lib; git submodule -q add ~/from/inner inner; git commit -qm inner`)
	return h
}

func eachGit(t *testing.T, test func(h home)) {
	tools := os.Getenv("ND7_TEST_TOOLS")
	for name, env := range map[string][]string{"system": nil, "reftable": {"PATH=" + tools + ":/usr/bin:/bin", "GIT_DEFAULT_REF_FORMAT=reftable"}} {
		t.Run(name, func(t *testing.T) {
			if env != nil && tools == "" {
				t.Skip("it needs git 2.47 or later, in ND7_TEST_TOOLS")
			}
			t.Parallel()
			h := newRepositories(t, env...)
			if env != nil {
				h.sh(project, "test -d .git/reftable")
			}
			test(h)
		})
	}
}

func TestGitSaysTheSameInTheCopy(t *testing.T) {
	const (
		submodule = "git submodule -q add ~/from/lib deps/lib; git submodule -q update --init --recursive; git commit -qm lib; echo 3 > deps/lib/inner/f; "
		mainsOwn  = "git update-ref refs/bisect/mains HEAD; git update-ref refs/worktree/both HEAD; git reset -q --hard; git sparse-checkout set x; "
		linked    = "mv ../project ../main; git -C ../main worktree add -qb topic ../project; cd ../project; git update-ref refs/worktree/both HEAD~; git sparse-checkout disable; "
		work      = `git tag -am tag v1; git branch nd7-copy; echo 3 > f; git stash -q; echo 4 > f; git commit -qam 4; git pack-refs --all; echo 5 > f; git add f; echo 6 > f; touch new`
		describe  = `git status -b --porcelain=2 --ignored; git diff; git diff --cached; git log --format='%H %d' --branches --tags HEAD; git for-each-ref; git stash list; git reflog
			git rev-parse -q --verify ORIG_HEAD || true; git fsck --no-dangling --no-progress; git rev-parse --is-bare-repository; test $(git rev-parse --show-toplevel) = $PWD
			git submodule status --recursive; git submodule foreach --recursive 'git status -sb; git fsck --no-progress; test $(git rev-parse --show-toplevel) = $PWD'
			for r in $(ls -d nested 2>/dev/null); do git -C $r log --oneline; git -C $r fsck --no-dangling --no-progress; done`
	)
	for name, setup := range map[string]string{
		"submodules":                    submodule,
		"an absolute core.worktree":     "git config core.worktree $PWD; ",
		"an absolute submodule":         submodule + "echo gitdir: $PWD/.git/modules/deps/lib > deps/lib/.git; ",
		"a linked worktree":             submodule + mainsOwn + linked + "git submodule -q update --init --recursive; echo 4 > deps/lib/f; ",
		"a worktree of a bare one":      "git clone -q --bare . ../bare; cd ..; rm -rf project; git -C bare worktree add -q ../project main; cd project; ",
		"a submodule's checkout":        "cd ..; rm -rf project; git init -q; git submodule -q add ~/from/lib project; git submodule -q update --init --recursive; cd project; ",
		"a git directory with any name": "mv .git .store; ln -s .store .git; echo .store > .gitignore; git worktree add -q ../other; ",
		"a lender in the project":       "git clone -q --bare ~/from/inner cache; git clone -q --shared cache nested; ",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachGit(t, func(h home) {
				h.sh(project, setup+work)
				want := h.sh(project, describe)
				h.sh(project, "cd $(git rev-parse --git-dir); touch index.lock; mkdir nd7-copy")
				h.equal(h.make(), "")
				h.equal(h.sh(copied, "git worktree list --porcelain | grep -c ^worktree; find . -name '*.lock' -o -name nd7-copy -type d"), "1\n")
				h.sh("", "rm -rf from")
				h.equal(h.sh(copied, describe), want)
				h.sh(copied, "git commit -qam more; git switch -q main; git gc -q; git fsck --no-progress")
			})
		})
	}
}

func TestOtherWorktreesAreLeftOut(t *testing.T) {
	eachGit(t, func(h home) {
		h.sh(project, "git worktree add -q trees/a; git worktree add -q ../b; git -C ../lib worktree add -q $PWD/foreign; touch trees/kept")
		h.equal(h.make(), "the workspace lacks the other worktrees in the project: foreign, trees/a\n")
		h.equal(h.sh(copied, "git switch -q a; git switch -q b; git status -s -uall"), "?? trees/kept\n")
	})
}

func TestNoOtherRepositoryIsCopiedOrShared(t *testing.T) {
	for name, c := range map[string]struct{ setup, says string }{
		"a pointer":             {"mkdir a; echo gitdir: ~/from/lib/.git > a/.git", "points back"},
		"a relative one":        {"mkdir a; echo gitdir: ../../lib/.git > a/.git", "points back"},
		"one through a symlink": {"mkdir a; ln -s ../lib l; echo gitdir: ../l/.git > a/.git", "points back"},
		"a symlink":             {"rm -rf .git; ln -s ../lib/.git .git", "points back"},
		"another's submodule":   {"mkdir a; echo gitdir: ~/from/lib/.git/modules/inner > a/.git", "points back"},
		"another's worktree":    {"git -C ../lib worktree add -q ../w; rm -rf .git; cp ../w/.git .", "points back"},
		"linked objects":        {"rm -r .git/objects; ln -s ../../lib/.git/objects .git", "is a symlink"},
		"borrowed objects":      {"cd ..; rm -rf project; git clone -q --shared inner project", "borrows objects"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newRepositories(t)
			h.sh(project, c.setup)
			_, err := h.try()
			if err == nil || !strings.Contains(err.Error(), c.says) || ui.AsNote(err).Hints == nil || safefile.Exists(filepath.Join(h.dir, copied)) {
				h.Fatal(err)
			}
			if c.says == "borrows objects" {
				h.sh("", ui.AsNote(err).Hints[0])
				h.make()
				h.sh(copied, "rm -rf ~/from; git fsck --no-progress")
			}
		})
	}
}

func TestTheUserCanCommitAndPackMeanwhile(t *testing.T) {
	eachGit(t, func(h home) {
		user := h.command(project, `for ((i = 0; i < 18; i++)); do echo $i > f$i; git add .; git commit -qm $i; if ((i % 3 == 0)); then git gc -q; fi; done`)
		done := make(chan error, 1)
		go func() { done <- user.Run() }()
		for len(done) == 0 {
			h.equal(h.make(), "")
			h.sh(copied, "git fsck --no-progress; git status; git log -1; rm -rf $PWD")
		}
		if err := <-done; err != nil {
			h.Fatal(err)
		}
	})
}
