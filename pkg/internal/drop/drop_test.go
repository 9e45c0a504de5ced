package drop

import (
	"slices"
	"strings"
	"testing"
)

var pastes = map[string][]string{
	"/a/Screenshot\\ 1\\ at\\ 9.41\u202fAM.png ": {"/a/Screenshot 1 at 9.41\u202fAM.png"},
	`'/a/it'\''s.png' '/b c/d.png' `:             {"/a/it's.png", "/b c/d.png"},
	`"/a b.png" "/c.png"`:                        {"/a b.png", "/c.png"},
	"/a b.png\r/it's.png\r\n":                    {"/a b.png", "/it's.png"},
	`/a\ /b.png /c\(1\).png`:                     {"/a /b.png", "/c(1).png"},
	"file:///a%20b.png file://localhost/c.png":   {"/a b.png", "/c.png"},
	"look at /a.png":                             {"/a.png"},
	"file://elsewhere/a.png https://a.test/b":    nil,
}

func TestEachFormOfADropIsRead(t *testing.T) {
	for text, want := range pastes {
		var got []string
		for _, part := range split(text) {
			got = append(got, readings(strings.Trim(part, blanks))...)
		}
		if (want == nil && got != nil) || slices.ContainsFunc(want, func(path string) bool { return !slices.Contains(got, path) }) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func FuzzPaste(f *testing.F) {
	for text := range pastes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if joined := strings.Join(split(text), ""); joined != text {
			t.Errorf("the parts of %q make %q", text, joined)
		}
		if path := "/" + text; unquote(escape(path)) != path {
			t.Errorf("%q does not survive being escaped", path)
		}
		readings(text)
	})
}
