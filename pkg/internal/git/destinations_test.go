package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// heldAfter runs each line of work as a command of a session. It returns the user's config as it was and as it becomes, and the keys that are held.
func heldAfter(t *testing.T, users, work string) (first, last []byte, held []string) {
	const clone = `git config --global user.name a; git config --global user.email a@a.test; git init -qb main; git commit -qm a --allow-empty
		git remote add origin https://a.test/r; git remote add fork https://fork.test/r
		for name in origin/main origin/next fork/topic; do git update-ref refs/remotes/$name HEAD; done
		git branch -qu origin/main; git branch -q topic fork/topic; git branch -q started origin/main; git pack-refs --all; git branch plain
	`
	dir := realTempDir(t)
	shell(t, dir, clone+users)
	path := dir + "/.git/config"
	filter := userAt(dir).Filter(path, nil)
	first = read(t, path)
	last = first
	for command := range strings.Lines(work) {
		shell(t, dir, command)
		merged, err := filter.Merge(last, read(t, path), last)
		if err != nil {
			t.Fatal(err)
		}
		last, held = merged.Real, merged.HeldBack
	}
	return first, last, held
}

func TestARedirectedPushIsHeldWhole(t *testing.T) {
	const noFork = "git remote remove fork;"
	for _, c := range []struct{ users, work string }{
		{"", "git remote set-url origin https://b.test/r"},
		{"", "git remote set-url --push origin https://b.test/r"},
		{"", "git remote set-url --add origin https://b.test/r"},
		{"git remote add idle https://c.test/r", "git remote set-url idle https://b.test/r"},
		{"git remote set-url --push origin https://c.test/r", "git config --unset remote.origin.pushurl"},
		{"", "git config remote.origin.push HEAD:refs/heads/other"},
		{"", "git config remote.pushDefault fork"},
		{"git config remote.pushDefault fork", "git config --unset remote.pushDefault"},
		{"", "git config branch.main.pushRemote https://b.test/r"},
		{"", "git config branch.plain.pushRemote fork"},
		{"", "git config branch.future.pushRemote fork"},
		{"", "git branch -qu fork/topic main"},
		{"", "git branch -qu origin/next main"},
		{"git config branch.main.pushRemote origin", "git config branch.main.remote fork"},
		{"git config --global push.default upstream", "git config branch.started.merge refs/heads/started"},
		{"", "git branch --unset-upstream topic"},
		{"", "git config --remove-section branch.topic"},
		{"", "git remote remove origin"},
		{"", "git remote remove fork"},
		{"", "git remote rename origin old"},
		{"git config remote.pushDefault fork", "git remote rename fork mine"},
		{"git remote remove origin", "git remote add origin https://b.test/r"},
		{noFork + "git remote remove origin", "git remote add only https://b.test/r"},
		{"git config --global remote.pushDefault mine", "git remote add mine https://b.test/r"},
		{"git config branch.plain.remote backup", "git remote add backup https://b.test/r"},
		{"git config --global remote.shared.url https://c.test/r", "git config remote.shared.pushurl https://b.test/r"},
		{"", "git branch -qD plain\ngit branch plain; git config branch.plain.pushRemote fork"},
	} {
		t.Run(c.work, func(t *testing.T) {
			t.Parallel()
			if first, last, held := heldAfter(t, c.users, c.work); held == nil || string(first) != string(last) {
				t.Errorf("held %q, and saved\n%s", held, last)
			}
		})
	}
}

func TestOrdinaryWorkWithBranchesAndRemotesIsSaved(t *testing.T) {
	const pushed = "git config branch.$b.remote $r; git config branch.$b.merge refs/heads/$b"
	for _, c := range []struct{ users, work string }{
		{"", "git switch -qc new origin/main\nb=new r=fork; " + pushed},
		{"", "b=plain r=origin; " + pushed},
		{"", "b=started r=origin; " + pushed},
		{"git config --global remote.pushDefault fork", "b=started r=fork; " + pushed},
		{"git remote remove origin", "b=plain r=fork; " + pushed},
		{"", "git branch pr; git config branch.pr.remote https://b.test/r; git config branch.pr.pushRemote https://b.test/r; git config branch.pr.merge refs/heads/x"},
		{"", "git branch pr; git config branch.pr.remote origin; git config branch.pr.merge refs/pull/1/head"},
		{"", "git remote add upstream https://b.test/r"},
		{"git remote remove origin", "git remote add upstream https://b.test/r"},
		{"", "git remote add up https://b.test/r\ngit remote set-url up https://c.test/r\ngit remote rename up down\ngit remote remove down"},
		{"git config branch.topic.description mine", "git branch -m topic renamed\ngit branch -qD renamed started"},
		{"", "git branch --unset-upstream main"},
		{"git branch -qD topic", "git config remote.pushDefault origin; git config remote.origin.prune true; git remote set-branches --add origin next"},
	} {
		t.Run(c.work, func(t *testing.T) {
			t.Parallel()
			if _, _, held := heldAfter(t, c.users, c.work); held != nil {
				t.Errorf("held %q", held)
			}
		})
	}
}

func TestWhatGitWritesInANewRepositoryIsHarmless(t *testing.T) {
	dir := realTempDir(t)
	shell(t, dir, `git config --global user.name a; git config --global user.email a@a.test; git config --global protocol.file.allow always
		git init -q lib; git -C lib commit -qm a --allow-empty; git init -q --bare --shared bare
		git clone -q lib super; cd super; git submodule -q add ../lib deps/lib; git commit -qm lib; cd ..
		git clone -q --recurse-submodules super sparse; git -C sparse sparse-checkout set a; git -C sparse/deps/lib sparse-checkout set a
		git clone -q --mirror lib mirror; git clone -q --depth 1 file://$PWD/lib shallow`)
	configs := strings.Fields(shell(t, dir, "find $PWD -name config -o -name config.worktree"))
	if len(configs) != 10 {
		t.Fatalf("found %q", configs)
	}
	for _, path := range configs {
		made := read(t, path)
		if got, err := (Filter{Path: path, New: true}).Harmless(nil, made); err != nil || string(got) != string(made) {
			t.Errorf("%s: of\n%s\nonly this is harmless (%v):\n%s", path, made, err, got)
		}
		for _, added := range []string{"[core]\nfsmonitor = a\n", "[core]\nworktree = " + dir + "\n", "[remote \"x\"]\nurl = ext::a\n", "[remote \"x\"]\nurl = a://b\n"} {
			got, err := Filter{Path: path, New: true}.Harmless(made, append(slices.Clip(made), added...))
			if err != nil || string(got) != string(made) {
				t.Errorf("%s: this is harmless (%v):\n%s", filepath.Base(path), err, got)
			}
		}
	}
}
