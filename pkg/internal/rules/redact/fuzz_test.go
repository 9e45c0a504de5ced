package redact

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func FuzzText(f *testing.F) {
	for _, texts := range cases {
		for _, marked := range texts {
			in, _ := split(marked)
			f.Add(in)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		const secret = "5f0c1d7e9b"
		if strings.Contains(text, secret) {
			return
		}
		for _, syntax := range []Syntax{Data, Shell, Code} {
			// Nothing that comes before a secret keeps it from being found.
			after := "\n\n_authToken='" + secret + "'\nhttps://u:" + secret + "@a.test/\nknown-by-its-value " + ghToken
			out := string(redactor.Text(syntax, []byte(text+after)))
			if strings.Contains(out, secret) || strings.Contains(out, ghToken) || strings.Contains(out, "\nknown-by-its-value") {
				t.Errorf("a secret is in %q", out)
			}
		}
		if out := redactor.Text(Data, []byte(text)); json.Valid([]byte(text)) && !json.Valid(out) {
			t.Errorf("%q is not JSON", out)
		}
	})
}

// FuzzJSON makes the valid documents that FuzzText seldom does.
func FuzzJSON(f *testing.F) {
	f.Add("password", `a"b\`, "https://u:p@a.test/?token=a", 1.5)
	f.Add("headers", "token: 'a b'", `password="a"`, -1e30)
	f.Fuzz(func(t *testing.T, name, a, b string, number float64) {
		in, err := json.MarshalIndent([]any{map[string]any{name: a, b: number, "auth": a}, map[string]any{name: []any{b, map[string]any{a: nil}}}}, "", " ")
		if err != nil {
			return
		}
		var compact bytes.Buffer
		_ = json.Compact(&compact, in) // It is valid.
		for _, in := range [][]byte{in, compact.Bytes()} {
			if out := redactor.Text(Data, in); !json.Valid(out) {
				t.Errorf("%s became %s", in, out)
			}
		}
	})
}

func BenchmarkText(b *testing.B) {
	for syntax, line := range map[Syntax]string{
		Shell: "# Some words about what follows.\nif [ -d \"$HOME/bin\" ]; then export PATH=\"$HOME/bin:$PATH\"; fi\nalias ll='ls -l'\n",
		Data:  "[alias]\n\tlg = log --graph --oneline\n[remote \"a\"]\n\turl = https://a.test/a/b.git\n",
	} {
		text := []byte(strings.Repeat(line, 100))
		b.Run("syntax="+string(syntax), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				redactor.Text(syntax, text)
			}
		})
	}
}
