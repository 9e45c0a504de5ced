package claude

import (
	"slices"
	"strings"
	"testing"
)

func TestFlagValues(t *testing.T) {
	for line, want := range map[string]string{
		"--add-dir a b -p go": "a b", "--add-dir=a b": "a", "--add-dir a --add-dir=b": "a b",
		"--add-dir -a b": "-a b", "--add-dir": "", "--add-dir a -- b": "a", "-- --add-dir a": "", "--add-dirs a": "",
	} {
		if got := flagValues(strings.Fields(line), "--add-dir"); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func FuzzWords(f *testing.F) {
	f.Add(`key="$(cat "$HOME"/a\ b)" # '`)
	f.Fuzz(func(t *testing.T, code string) {
		found := words(code)
		if len(found) > 2*maxHelperWords || slices.ContainsFunc(found, func(word string) bool { return strings.ContainsAny(word, "\"'\n") }) {
			t.Errorf("%q gave %q", code, found)
		}
	})
}
