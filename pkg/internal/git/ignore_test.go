package git

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// compareIgnored asks nd7 and real git about files, which need not exist. It returns how many git ignores.
func compareIgnored(t *testing.T, root string, names []string) int {
	t.Helper()
	write(t, root+"/.git/names", strings.Join(names, "\x00"))
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(shell(t, root, "git init -q --template=; git -c core.ignoreCase=false check-ignore -z --stdin < .git/names || test $? = 1"), "\x00") {
		ignored[name] = true
	}
	for _, name := range names {
		if Ignored(root, root+"/"+name) != ignored[name] {
			top, _, _ := strings.Cut(name, "/")
			t.Errorf("git says %v of %q, with %q and, in a/, %q", ignored[name], name, readSmall(root+"/"+top+"/.gitignore"), readSmall(root+"/"+top+"/a/.gitignore"))
		}
	}
	return len(ignored) - 1
}

func randomIgnoreList(r *rand.Rand) string {
	list := pick(r, "", "", byteOrderMark)
	for range 1 + r.IntN(4) {
		var parts []string
		for range 1 + r.IntN(5)/2 {
			part := several(r, 2, "a", "b", "?", "[a-b]", "[!a]", "[]-]", "[b-a]", "[[:alpha:]]", "[[:a]", "[[:no:]]", `[\]a-]`, "[^/]", "[", `\*`, `\`, " ", "é", "#", "!")
			parts = append(parts, pick(r, part, part+"*", "*"+part, "a", "b", "**", "***", "?**"))
		}
		list += pick(r, "", "", "!") + pick(r, "", "", "/") + strings.Join(parts, pick(r, "/", "/", "/", `\/`)) +
			pick(r, "", "", "", "/", "  ", `\ `) + pick(r, "\n", "\r\n")
	}
	return strings.TrimSuffix(list, pick(r, "", "\n"))
}

func TestIgnoreRulesAreMatchedAsGitMatchesThem(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	root := t.TempDir()
	var names []string
	for i := range 400 {
		top := fmt.Sprint("t", i)
		write(t, root+"/"+top+"/.gitignore", randomIgnoreList(r))
		write(t, root+"/"+top+"/a/.gitignore", pick(r, "", randomIgnoreList(r)))
		for range 15 {
			names = append(names, top+"/"+several(r, 3, "a/", "a/", "b/", "ab/", "é/")+pick(r, "b", "ab", "aa", "b ", "é", "*", "]", "-", "#a", "!", "[", `\`))
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if n := compareIgnored(t, root, names); n < len(names)/10 || n > len(names)*9/10 {
		t.Errorf("git ignores %d of %d files, which leaves one outcome hardly tried", n, len(names))
	}
}

func FuzzIgnored(f *testing.F) {
	for _, list := range []string{
		".env\n", ".env*\r\n", "**/.env", "/app/.env", "app/", "*\n!.env", "", "/.env", ".env/", "# .env", ".env*\n!.env", ".env\n!app/**/.env",
		"app/**\n!app/notes/\n!app/notes/**", strings.Repeat("*a", 50) + "*b",
	} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		root := t.TempDir()
		write(t, root+"/t/.gitignore", list)
		compareIgnored(t, root, []string{"t/app/.env", "t/app/notes/a", "t/" + strings.Repeat("a", 30)})
	})
}

func TestTheGitDirectoryCountsAsIgnored(t *testing.T) {
	if root := t.TempDir(); !Ignored(root, root+"/.git/config") || Ignored(root, root+"/.github/config") {
		t.Error("only what is in .git is ignored without a .gitignore")
	}
}
