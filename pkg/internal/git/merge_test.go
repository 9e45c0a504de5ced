package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const users = `# mine
[core]
    bare=false ; why
[remote "origin"]
	url = https://me:token@a.test/r
	# slow link
	proxy = socks://p.test
	fetch = +refs/heads/*:refs/remotes/origin/*
[alias]
	two = one \
two
`

var filter = Filter{Path: "/missing/.git/config", Trusted: func(path string) bool { return strings.HasPrefix(path, "/srv/") }}

func mustMerge(t *testing.T, private, actual string) Merged {
	t.Helper()
	m, err := filter.Merge([]byte(users), []byte(private), []byte(actual))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func remoteAt(url string) string { return "[remote \"b\"]\n\turl = " + url + "\n" }

func TestHarmlessChangesAreSaved(t *testing.T) {
	for _, added := range []string{
		remoteAt("https://b.test:8443/a%20b/c.git") + "\tfetch = +refs/heads/*:refs/remotes/b/*\n[branch \"f/#1\"]\n\tremote = origin\n\tmerge = \"refs/heads/f/#1\"\n",
		remoteAt("git@b.test:a/b.git"), remoteAt("ssh://git@[::1]:22/~a/b"), remoteAt("/srv/b.git"), remoteAt("file:///srv/b.git"),
		remoteAt("https://me@b.test/x"), remoteAt("https://me%40a.test@b.test/x"), remoteAt("https://b.test/r") + "\tpromisor = true\n\tpartialclonefilter = blob:limit=1m\n",
		"[remote \"https://b.test/r\"]\n\tpromisor = true\n", "[extensions]\n\trefstorage = reftable\n\tpartialclone = origin\n",
		"[user]\n\tname = \"J\xf6rg M\"\n\temail = j@a.test\n", "[index]\n\tsparse = true\n",
		"[submodule \"deps/a\"]\n\tactive = true\n\turl = https://b.test/a\n\tupdate = rebase\n",
	} {
		if m := mustMerge(t, users+added, users); string(m.Real) != users+added || m.HeldBack != nil {
			t.Errorf("%s: held back %q, and saved\n%s", added, m.HeldBack, m.Real)
		}
	}
}

func TestOtherChangesStayInTheCopy(t *testing.T) {
	cases := []string{
		"[core]\nhooksPath = h\n", "[core]\nfsmonitor\n", "[alias]\na = !b\n", "[include]\npath = a\n", "[url \"https://b.test\"]\ninsteadOf = https://a.test\n",
		"[remote \"https://a.test/r\"]\nurl = https://b.test/r\n", "[remote \"b\"]\nfetch = a\n", "[remote]\npushDefault = unknown\n",
		"[branch \"a\"]\nremote = unknown\nmerge = refs/heads/a\n", "[branch \"a\"]\nremote = https://b.test/r\n", "[branch \"a\"]\nmergeOptions = -s x\n",
		"[core]\nworktree = /srv\n", "[extensions]\nworktreeConfig = true\n", "[extensions]\nrefStorage = files://../other\n", "[extensions]\npartialClone = unknown\n",
		"[core]\nrepositoryFormatVersion = 2\n", "[user]\nsigningKey = a\n", "[user]\nname = a\\nb\n", "[user \"a\"]\nname = a\n",
		"[remote \"b\"]\npromisor = false\n", "[remote \"/home/b\"]\npromisor = true\n", "[remote \"nd7-missing\"]\npromisor = false\n",
		"[submodule \"a\"]\nupdate = !a\n", "[submodule \"../a\"]\nurl = https://b.test/r\n",
	}
	for _, line := range []string{"uploadpack = a", "receivepack = a", "proxy = a", "vcs = a", "mirror = true", "push = +a", "push = :a", "fetch = +a:refs/heads/a", "fetch = -a"} {
		cases = append(cases, "[remote \"origin\"]\n"+line+"\n")
	}
	for _, url := range []string{
		"ext::a", "a://b/c", "-oa:b", "ssh://-oa/b", "a:-b", "https://a:b@b.test/r", "https://a%3ab@b.test/r", "https://-a@b.test/r", "https://b.test/r?token=a",
		"https://b.test/%0a", `https://b.test/\n`, "./a", "a", "/home/a", "/srv/../a", "file:///srv/%2e%2e/a", "",
	} {
		cases = append(cases, remoteAt(url)+"fetch = +refs/heads/*:refs/remotes/b/*\n")
	}
	for _, added := range cases {
		if m := mustMerge(t, users+added, users); string(m.Real) != users || m.HeldBack == nil || string(m.Private) != users+added {
			t.Errorf("%s: held back %q, and saved\n%s", added, m.HeldBack, m.Real)
		}
	}
}

const standInText = "[remote \"nd7-missing\"]\n\tpartialclonefilter = blob:none\n\tpromisor = true\n\tskipfetchall = true\n\turl = /dev/null/url-not-saved\n"

func TestAStandInIsSavedForAPromisorThatIsNot(t *testing.T) {
	for _, added := range []string{
		remoteAt("./b"), remoteAt("https://me:secret@b.test/r"), "[remote \"b\"]\n", "[remote \"./b\"]\n", "[remote \"<url>\"]\n",
		"[remote \"nd7-missing\"]\n", "[remote \"nd7-missing\"]\nurl = ./b\n",
	} {
		m := mustMerge(t, users+added+"promisor = true\n", users)
		if string(m.Real) != users+standInText || m.HeldBack == nil || strings.Contains(string(m.Accepted), standInURL) {
			t.Errorf("%s: held back %q, and saved\n%s", added, m.HeldBack, m.Real)
		}
		again, err := filter.Merge(m.Real, m.Private, m.Real)
		if err != nil || string(again.Real) != string(m.Real) || string(again.Private) != string(m.Private) {
			t.Errorf("%s: a second merge gives %v, and saves\n%s", added, err, again.Real)
		}
	}
}

func TestTheStandInKeepsTheURLThatTheUserGaveIt(t *testing.T) {
	actual := users + strings.Replace(standInText, standInURL, "https://me:token@b.test/r", 1)
	if m := mustMerge(t, users+remoteAt("./b")+"promisor = true\n", actual); string(m.Real) != actual {
		t.Errorf("saved\n%s", m.Real)
	}
}

func TestAnAcceptedRenameKeepsTheUsersKeys(t *testing.T) {
	m := mustMerge(t, strings.ReplaceAll(users, "origin", "up"), users)
	want := "[remote \"up\"]\n\turl = https://me:token@a.test/r\n\tproxy = socks://p.test\n\tfetch = +refs/heads/*:refs/remotes/up/*\n"
	if got := string(m.Accepted); string(m.Real) != users || !strings.HasSuffix(got, want) || strings.Contains(got, "origin") || !strings.Contains(got, "# slow link") {
		t.Errorf("saved\n%s\nand offered\n%s", m.Real, got)
	}
}

func TestTheUsersChangesAreNeverLost(t *testing.T) {
	private := strings.Replace(users, "me:token@a.test", "session.test", 1) + "[core]\npager = a\n[remote \"origin\"]\nprune = true\n"
	actual := strings.Replace(users, "me:token@a.test", "user.test", 1) + "[user]\nname = Me # new\n"
	m := mustMerge(t, private, actual)
	if string(m.Real) != actual || slices.Contains(m.HeldBack, "remote.origin.url") {
		t.Errorf("held back %q, and saved\n%s", m.HeldBack, m.Real)
	}
	if got := gitList(t, m.Private); !slices.Contains(got, "user.name\nMe") || !slices.Contains(got, "core.pager\na") {
		t.Errorf("the copy is\n%s", m.Private)
	}
	m = mustMerge(t, users+"[remote \"origin\"]\nfetch = session\n", users+"[remote \"origin\"]\nfetch = user\n")
	if !strings.HasSuffix(string(m.Real), "fetch = user\n\tfetch = session\n") {
		t.Errorf("saved\n%s", m.Real)
	}
}

// gitList returns each key and value as real git reads them.
func gitList(t *testing.T, data []byte) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("git", "config", "--file", path, "--list", "-z").Output()
	if err != nil {
		t.Fatalf("git cannot read %q: %v", data, err)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

func FuzzGitReadsWhatIsWritten(f *testing.F) {
	f.Add("a", "b")
	f.Add(`a"]\`, " a\t\"#;\\\n[core]\r\b ")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, name, text string) {
		if strings.ContainsAny(name, "\x00\n") || strings.Contains(text, "\x00") {
			return // No config file can hold these.
		}
		k := key{section{branch, name, true}, "merge"}
		data, err := new(configFile).edit(settings{k: {{text: text}}}, []key{k})
		if err != nil {
			t.Fatal(err)
		}
		if got := gitList(t, data); !slices.Equal(got, []string{k.String() + "\n" + text}) {
			t.Errorf("git reads %q as %q", data, got)
		}
	})
}

func FuzzMerge(f *testing.F) {
	f.Add(users + remoteAt("https://b.test/r") + "[core]\npager = a\n")
	f.Add(strings.ReplaceAll(users, "origin", "up"))
	f.Add(users + remoteAt("ext::a") + "promisor\n")
	f.Add("[branch.a]\nremote = .\nmerge = \"a\\\nb\"")
	f.Fuzz(func(t *testing.T, private string) {
		m, err := filter.Merge([]byte(users), []byte(private), []byte(users))
		if err != nil || string(m.Real) == users {
			return
		}
		saved := []string{"url", "pushurl", "fetch", "push", "tagopt", "prune", "remote", "pushremote", "pushdefault", "merge", "rebase",
			"active", "update", "branch", "gh-resolved", "gh-merge-base", "vscode-merge-base", "repositoryformatversion",
			"objectformat", "compatobjectformat", "refstorage", "preciousobjects", "relativeworktrees", "partialclone", "promisor", "partialclonefilter",
			"sparsecheckout", "sparsecheckoutcone", "sparse", "skipfetchall", "ff", "autosetupremote", "access", "locksverify"}
		got := gitList(t, m.Real)
		for _, entry := range got {
			name, text, _ := strings.Cut(entry, "\n")
			variable := name[strings.LastIndex(name, ".")+1:]
			own := entry == "core.bare\nfalse" || entry == "alias.two\none two" || (variable == "proxy" && text == "socks://p.test")
			if !own && variable != "name" && variable != "email" && (!slices.Contains(saved, variable) || strings.HasPrefix(text, "!") || strings.HasPrefix(text, "ext::")) {
				t.Errorf("saved %q", entry)
			}
		}
		if !slices.Contains(got, "alias.two\none two") {
			t.Errorf("lost the user's alias: %q", got)
		}
	})
}

func TestAnEmptiedCopyRemovesNothing(t *testing.T) {
	if m, err := filter.Merge([]byte(users), []byte{}, []byte(users)); err == nil {
		t.Errorf("saved\n%s", m.Real)
	}
}

func TestAConfigAsPeopleWriteItIsMerged(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"Latin-1":  {"[user]\n\tname = J\xf6rg\n", "[user]\n\tname = J\xf6rg\n\temail = j@a.test\n"},
		"one line": {"[user] name = x # me\n[a]\n", "[user] name = x # me\n\temail = j@a.test\n[a]\n"},
		"Notepad":  {"\ufeff[user]\r\n\temail = old\r\n\tname = x", "\ufeff[user]\r\n\temail = j@a.test\n\tname = x"},
	} {
		m, err := filter.Merge([]byte(c.before), []byte(c.after), []byte(c.before))
		if string(m.Real) != c.after {
			t.Errorf("%s: saved %q, with %v", name, m.Real, err)
		}
	}
}
