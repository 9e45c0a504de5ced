package jsonmatch

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		name, pattern, data string
		matches             bool
	}{
		{"an added key", `{"a":{"b":1}}`, `{"a":{"b":1,"c":2},"d":3}`, true},
		{"a removed key", `{"a":{"b":false}}`, `{"a":{}}`, false},
		{"a changed value", `{"a":1}`, `{"a":2}`, false},
		{"a changed type", `{"a":1}`, `{"a":"1"}`, false},
		{"an object in place of a number", `{"a":1}`, `{"a":{}}`, false},
		{"null in place of an empty array", `[]`, `null`, false},
		{"an added element", `[1]`, `[1,2]`, false},
		{"another order", `[1,2]`, `[2,1]`, false},
		{"an open array", `[1,2,"..."]`, `[3,2,1]`, true},
		{"an open array that lacks an element", `[1,2,"..."]`, `[3,1]`, false},
		{"placeholders", `["<number>","<time>","a.<text>"]`, `[7,"2026-01-02T03:04:05Z","a.b\nc"]`, true},
		{"text in place of a number", `"<number>"`, `"7"`, false},
		{"text in place of a time", `"<time>"`, `"noon"`, false},
		{"a number in place of text", `"<text>"`, `7`, false},
		{"other text around the placeholder", `"a.<text>"`, `"ab"`, false},
		{"an absent key", `{"a":"<absent>"}`, `{}`, true},
		{"a key that should be absent", `{"a":"<absent>"}`, `{"a":""}`, false},
		{"JSON Lines", "1\n2", "1\n2\n", true},
		{"no output", `{}`, ``, false},
		{"text after the JSON", `{}`, `{} done`, false},
		{"an empty pattern", ``, ``, false},
	} {
		if err := Match([]byte(c.pattern), []byte(c.data)); (err == nil) != c.matches {
			t.Errorf("%s: got %v, want a match: %v", c.name, err, c.matches)
		}
	}
}
