package filesync

import "testing"

func TestLinesLosesAndRepeatsNone(t *testing.T) {
	for name, c := range map[string]struct{ base, private, actual, want string }{
		"both sides add":                  {"a\n", "a\nb\n", "a\nc\n", "a\nc\nb\n"},
		"the session removes":             {"a\nb\n", "b\nc\n", "a\nb\n", "a\nb\nc\n"},
		"the user removes":                {"a\nb\n", "b\nc\n", "", "c\n"},
		"it has been saved before":        {"a\n", "a\nb\n", "a\nb\n", "a\nb\n"},
		"the session's line is cut":       {"a\n", "a\nb", "a\n", "a\n"},
		"the user's last line has no end": {"", "b\n", "a", "a\nb\n"},
	} {
		merged, err := Lines([]byte(c.base), []byte(c.private), []byte(c.actual))
		if err != nil || string(merged.Real) != c.want || string(merged.Private) != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, merged, err, c.want)
		}
	}
}
