package git

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

// several joins up to n picks.
func several(r *rand.Rand, n int, choices ...string) (text string) {
	for range r.IntN(n + 1) {
		text += pick(r, choices...)
	}
	return text
}

// randomConfig is mostly valid, and has one byte changed now and then.
func randomConfig(r *rand.Rand) string {
	text := pick(r, "", "", byteOrderMark) + "[s]"
	for range r.IntN(8) {
		text += several(r, 2, " ", "\t", "\r")
		switch r.IntN(5) {
		case 0:
			text += "[" + pick(r, "a", "Core", "a.B", "a-1", "a.") + pick(r, "", "", ` ""`, ` "X.y"`, "\t\"\\\"\\q]\xe9\"") + "]"
		case 1:
			text += pick(r, "", "# [x] \\", "; a = \"b") + "\n"
		case 2:
			text += pick(r, "bare", "Bare \t") + "\n"
		default:
			text += pick(r, "k", "Key-2") + pick(r, "=", " = ", "\t=") +
				several(r, 6, "v", "J\xf6rg", "é", " ", "\t", `""`, `" #; "`, `\"`, `\\`, `\n`, `\t`, `\b`, "\\\n", "\\\r\n", "=", "[", "\v", "\x00") +
				pick(r, "", "", " # c", `;"\`) + "\n"
		}
		text += pick(r, "", "\n", "\r\n")
	}
	if at := r.IntN(len(text)); r.IntN(3) == 0 {
		text = text[:at] + pick(r, "", `"`, `\`, "\n", "]", "_", "#", " ") + pick(r, "", text[at+1:])
	}
	return text
}

// listing words a file's values as `git config --list -z` does.
func listing(text string) string {
	f, err := parseConfig([]byte(text))
	if err != nil {
		return refused
	}
	var list string
	for _, it := range f.items {
		name := it.String()
		if it.section == (section{}) {
			name = it.variable
		}
		if it.variable != "" && it.bare {
			list += name + "\x00"
		} else if it.variable != "" {
			list += name + "\n" + it.text + "\x00"
		}
	}
	return list
}

const refused = "refused"

// compareWithGit has real git read each text.
func compareWithGit(t *testing.T, texts ...string) (valid int) {
	dir := t.TempDir()
	texts = append([]string{"[a]\nb = c\td"}, texts...)
	var files []string
	for i, text := range texts {
		files = append(files, fmt.Sprint(dir, "/", i))
		write(t, files[i], text)
	}
	const end = "\x00\x00\x00end"
	lists := strings.Split(shell(t, dir, `for f; do git config --file $f --list -z || printf refused; printf '\0\0\0end'; done`, files...), end)
	// An older git turns each blank between the words of a value into a space.
	blanks := strings.NewReplacer()
	if strings.Contains(lists[0], "c d") {
		blanks = strings.NewReplacer("\t", " ", "\r", " ")
	}
	for i, text := range texts {
		want := lists[i]
		if strings.HasSuffix(want, refused) {
			want = refused
		} else {
			valid++
		}
		got := listing(text)
		nulInHeader := got == refused && listing(strings.ReplaceAll(text, "\x00", "x")) != refused
		if blanks.Replace(got) != blanks.Replace(want) && !nulInHeader {
			t.Errorf("%q: got %q, and git reads %q", text, got, want)
		}
	}
	return valid
}

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	texts := make([]string, 400)
	for i := range texts {
		texts[i] = randomConfig(r)
	}
	if valid := compareWithGit(t, texts...); valid < len(texts)/2 || valid > len(texts)*19/20 {
		t.Errorf("%d of the files are valid, which leaves one outcome hardly tried", valid)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("\ufeff[user] name = J\xf6rg # x\r\n[a \"b\\\"\"]\n\tc = \"d\\\n\" e\n\tf\n")
	f.Fuzz(func(t *testing.T, text string) { compareWithGit(t, text) })
}

func TestANULInAHeaderIsRefused(t *testing.T) {
	if got := listing("[core \"hookspath\x00\"]\na = b\n"); got != refused {
		t.Errorf("got %q", got)
	}
}

func TestAnyConfigCanBeEdited(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	var edited []string
	for len(edited) < 100 {
		text := randomConfig(r) + "\n\n"
		f, err := parseConfig([]byte(text))
		if err != nil {
			continue
		}
		if same, err := f.edit(f.values, f.keys); string(same) != text {
			t.Errorf("with no change, %q became %q: %v", text, same, err)
		}
		want := maps.Clone(f.values)
		order := append(slices.Clone(f.keys), keyOf("s.new"), keyOf("new.Sub.a"))
		for _, k := range order {
			values := append(slices.Clone(want[k]), value{text: " a#\n"}, value{bare: true})
			from := r.IntN(len(values))
			want.set(k, values[from:from+r.IntN(len(values)-from+1)])
		}
		data, err := f.edit(want, order)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		}
		edited = append(edited, string(data))
	}
	compareWithGit(t, edited...)
}

func TestBooleansAreReadAsGitReadsThem(t *testing.T) {
	dir := t.TempDir()
	text := "[a]\nb\n"
	for _, word := range []string{"", "true # x", "YES", "on", "1", "-2", "1k", "0x10", `"False"`, "no", "oFF", "0", "00", "0x0", "0K", "+0"} {
		text += "b = " + word + "\n"
	}
	write(t, dir+"/config", text)
	f, err := readConfig(dir + "/config")
	var got string
	for _, v := range f.values[keyOf("a.b")] {
		got += fmt.Sprintln(v.isTrue())
	}
	if want := shell(t, dir, "git config --file config --type bool --get-all a.b"); got != want {
		t.Errorf("got %q and %v, and git reads %q", got, err, want)
	}
}

func TestIncludesAreFollowedAsGitFollowsThem(t *testing.T) {
	top := setUp(t, `git -C main switch -qc topic/one; git -C main remote add o https://a.test/team/r.git
		git -C main config extensions.worktreeConfig true; git -C main worktree add -q ../linked; mkdir -p dotfiles .config/git; ln -s dotfiles/config .link`)
	conditions := []string{
		"gitdir:~/main/", "gitdir:main/.git", "gitdir:main", "gitdir:./", "gitdir:./lib/", "gitdir:", "gitdir:" + top + "/*/.git", "gitdir:MAIN/", "gitdir/i:MAIN/", "gitdir:**/worktrees/*",
		"onbranch:topic/", "onbranch:topic", "onbranch:*", "onbranch:*/o[m-o]e", "hasconfig:remote.*.url:https://a.test/**", "hasconfig:remote.*.url:https://a.test/*", "unknown:",
	}
	// A file includes only those after it, so there is no cycle.
	included := []string{".link", "main/.git/more", "dotfiles/b", "c"}
	files := append([]string{".config/git/config", ".gitconfig", "main/.git/config", "main/.git/config.worktree", "main/.git/worktrees/linked/config.worktree"}, included...)
	base := string(readSmall(top + "/main/.git/config"))
	r := rand.New(rand.NewPCG(3, 3))
	for range 25 {
		all := ""
		for i, file := range files {
			text := map[string]string{"main/.git/config": base}[file]
			later := append(slices.Clone(included[max(0, i+1-len(files)+len(included)):]), "missing")
			for n := range 3 {
				text += fmt.Sprintf("[a] b = %s %d\n[%s] path = %s%s\n", file, n,
					pick(r, "include", "includeIf \""+pick(r, conditions...)+`"`, "includeIf \""+pick(r, conditions...)+`"`),
					pick(r, "~/", top+"/", strings.Repeat("../", strings.Count(file, "/"))), pick(r, later...))
			}
			write(t, top+"/"+file, text)
			all += "# " + file + "\n" + text
		}
		for _, dir := range []string{"main", "linked", "dotfiles"} {
			got := strings.Join(texts(userAt(top).Config(At(top + "/" + dir)).values[keyOf("a.b")]), "\n") + "\n"
			if want := shell(t, top, "git -C $1 config --get-all a.b", dir); got != want {
				t.Fatalf("in %s, got\n%s\nand git reads\n%s\nfrom\n%s", dir, got, want, all)
			}
		}
	}
}
