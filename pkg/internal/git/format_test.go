package git

import (
	"slices"
	"strings"
	"testing"
)

func TestLinesHideOnlyTheUsersSecrets(t *testing.T) {
	after := strings.Replace(users, "origin", "up", 1) + "[core]\npager = https://a:$(run)@b\nfsmonitor\n[alias \"a = b\"]\nc = \"x\\ny\"\n"
	lines, err := Lines([]byte(users), []byte(after))
	for _, want := range []string{
		"- remote.origin.url = https://a.test/r", "+ remote.up.url = https://a.test/r", "+ core.pager = https://a:$(run)@b", "+ core.fsmonitor", `+ "alias.a = b.c" = "x\ny"`,
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("%q is not among %q (%v)", want, lines, err)
		}
	}
}

func TestApplyKeepsWhatTheUserHasChangedSince(t *testing.T) {
	const pager, mine = "[pager]\n\tlog = p\n", "[user]\n\tname = Me # new\n"
	if got, err := Apply([]byte(users), []byte(users+pager), []byte(users+mine)); string(got) != users+mine+pager {
		t.Errorf("got\n%s%v", got, err)
	}
	if got, err := Apply([]byte(users), []byte(users+pager), []byte(users+"[pager]\nlog = other\n")); err == nil {
		t.Errorf("got\n%s", got)
	}
}
