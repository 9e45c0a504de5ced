package claude

import (
	"slices"
	"strings"
	"testing"
)

func TestAListTakesItsValuesAsClaudeCodeDoes(t *testing.T) {
	for line, want := range map[string]string{
		"--add-dir a b -p go": "a b", "--add-dir=a b": "a", "--add-dir a --add-dir=b": "a b",
		"--add-dir -a b": "-a b", "--add-dir": "", "--add-dir a -- b": "a", "-- --add-dir a": "", "--add-dirs a": "",
	} {
		if got := syntax.Split(strings.Fields(line)).Values("--add-dir"); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
