package ledger

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOnlyWhatAppearsBetweenSessionsIsTheUsers(t *testing.T) {
	l := For(t.TempDir(), "/file")
	var entries []string
	add := func(entry string) { entries = append(entries, entry) }
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	begin := func() func() error {
		end, err := l.Begin(func() []string { return entries })
		must(err)
		return end
	}
	expect := func(want string) {
		t.Helper()
		isUsers := l.Users()
		if got := strings.Join(slices.DeleteFunc(slices.Clone(entries), func(e string) bool { return !isUsers(e) }), " "); got != want {
			t.Errorf("the user's entries are %q, want %q", got, want)
		}
	}
	add("first")
	expect("first")
	endOne := begin()
	add("during-one")
	expect("first")
	endTwo := begin()
	must(endOne())
	add("during-two")
	must(endTwo())
	add("between")
	expect("first between")

	// A session that is killed loses its lock, and never ends.
	must(l.update(func() []string { return entries }, func() (bool, error) { return true, nil }))
	add("after-the-kill")
	must(begin()())
	add("last")
	expect("first between last")

	must(os.WriteFile(l.file(), []byte("{"), 0o600))
	expect("")
}
