package mention

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestIn(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []Mention
	}{
		"hooks.json": {
			"\ufeff" + `{"hooks": {"PreToolUse": [{"matcher": "~/a", "hooks": [{"command": "~/guard", "args": ["~/rules"]}]}]}, // mine` + "\r\n}",
			[]Mention{{Hook, "~/rules"}, {Hook, "~/guard"}},
		},
		"rules.json":  {`{"permissions": {"deny": ["Read(~/diary)"]}, "env": {"KEY_FILE": "~/key"}, "apiKeyHelper": "~/login"}`, []Mention{{SignIn, "~/login"}}},
		"mcp.json":    {`{"mcpServers": {"a": {"command": "a", "env": {"FILE": "~/b"}}}}`, []Mention{{Server, "a"}}},
		"config.toml": {"notify = ['~/bell']\n[mcp_servers.a]\ncommand = 'a'\n", []Mention{{Server, "a"}, {Hook, "~/bell"}}},
		"CLAUDE.md":   {"@~/a.md and @b\\ c.md#part, not me@host, `@~/d` or\n```\n@~/e\n```\n", []Mention{{Import, "~/a.md"}, {Import, "b c.md"}}},
		"SKILL.md":    {"---\r\nhooks:\r\n  Stop:\r\n  - command: ~/a\r\n---\r\nSee **@b.md**, and @c.md.", []Mention{{Hook, "~/a"}, {Import, "b.md"}, {Import, "c.md"}}},
		"broken.json": {`{"command": "a"`, nil},
		"guard.sh":    {`{"command": "a"}`, nil},
	} {
		if got := In(filepath.Ext(name), []byte(c.text)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestWords(t *testing.T) {
	words := Words(`"$HOME/My Hooks"/a.sh --rules=~/b\ c | sh -c '~/d ~/e' >> ~/log 2>"$HOME/errors"`)
	for _, want := range []string{"$HOME/My Hooks/a.sh", "~/b c", "~/d", "~/e"} {
		if !slices.Contains(words, want) {
			t.Errorf("%q is not among %q", want, words)
		}
	}
	if slices.Contains(words, "~/log") || slices.Contains(words, "$HOME/errors") {
		t.Errorf("a file that is only written is among %q", words)
	}
}

func FuzzIn(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "'a b' > c"}}}`)
	f.Add("---\ncommand: [a, {1: b}]\n---\n")
	f.Add("notify = ['a']\n@a\\ b")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{".json", ".toml", Markdown} {
			for _, m := range In(name, []byte(text)) {
				if words := Words(m.Text); m.Kind == 0 || !slices.Contains(words, m.Text) || len(words) > 2*maxWords+1 {
					t.Errorf("%s mentions %v, with the words %q", name, m, words)
				}
			}
		}
	})
}
