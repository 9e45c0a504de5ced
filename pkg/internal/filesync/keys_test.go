package filesync

import (
	"cmp"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
)

func mergeOf(owner, name string) Merge { return Keys(table.Find(owner, table.InAgent, name)) }

// orEmpty returns a text, or {} for none.
func orEmpty(text []byte) string { return cmp.Or(compact(text), "{}") }

func TestTheTableDecidesWhatIsSavedHeldAndDropped(t *testing.T) {
	const state, login = "claude .claude.json", "opencode auth.json"
	for name, c := range map[string]struct{ file, users, sessions, saved, held string }{
		"a server beside a counter": {state, `{}`, `{"numStartups":2,"mcpServers":{"a":{"command":"b"}}}`, `{"numStartups":2}`, `{"mcpServers":{"a":{"command":"b"}}}`},
		"trust beside a cost": {state, `{}`, `{"projects":{"/a.b":{"lastCost":1,"hasTrustDialogAccepted":true}}}`,
			`{"projects":{"/a.b":{"lastCost":1}}}`, `{"projects":{"/a.b":{"hasTrustDialogAccepted":true}}}`},
		"a new project's defaults": {state, `{}`, `{"projects":{"/a":{"allowedTools":[],"mcpServers":{},"hasTrustDialogAccepted":false}}}`,
			`{"projects":{"/a":{"hasTrustDialogAccepted":false}}}`, `{}`},
		"a cache and an unknown switch": {state, `{}`, `{"cachedThings":{"a":"b"},"futureTrust":true}`, `{}`, `{}`},
		"a counter of another type":     {state, `{}`, `{"numStartups":{"command":"a"}}`, `{}`, `{}`},
		"a server that is enabled again": {state, `{"projects":{"/a":{"disabledMcpServers":["a"]}}}`, `{"projects":{"/a":{"disabledMcpServers":[]}}}`,
			`{"projects":{"/a":{"disabledMcpServers":["a"]}}}`, `{"projects":{"/a":{"disabledMcpServers":[]}}}`},
		"all is removed":           {state, `{"theme":"a","other":1,"projects":{"/a":{"other":1}}}`, `{}`, `{"other":1,"projects":{"/a":{"other":1}}}`, `{}`},
		"an object is overwritten": {state, `{"projects":{"/a":{"other":1}}}`, `{"projects":1}`, `{"projects":{"/a":{"other":1}}}`, `{}`},
		"an unknown setting":       {"claude settings.json", `{}`, `{"model":"a","future":true}`, `{"model":"a"}`, `{"future":true}`},
		"a refreshed login": {"claude .credentials.json", `{"claudeAiOauth":{"accessToken":"a"}}`, `{"claudeAiOauth":{"accessToken":"b"},"gatewayTrust":{"a":"b"}}`,
			`{"claudeAiOauth":{"accessToken":"b"}}`, `{"gatewayTrust":{"a":"b"}}`},
		"a login that supplies config": {login, `{}`, `{"a":{"type":"api","key":"k"},"b":{"type":"wellknown","key":"K","token":"t"}}`,
			`{"a":{"type":"api","key":"k"}}`, `{"b":{"type":"wellknown","key":"K","token":"t"}}`},
		"the variable of such a login": {login, `{"b":{"type":"wellknown","key":"K"}}`, `{"b":{"type":"wellknown","key":"BASH_ENV"}}`,
			`{"b":{"type":"wellknown","key":"K"}}`, `{"b":{"key":"BASH_ENV"}}`},
		"a logout": {login, `{"a":{"type":"wellknown","token":"t"}}`, `{}`, `{}`, `{}`},
		"a login at github.com": {"copilot config.json", `{}`, `{"loggedInUsers":[{"host":"https://github.com","login":"a"}]}`,
			`{"loggedInUsers":[{"host":"https://github.com","login":"a"}]}`, `{}`},
		"a login elsewhere": {"copilot config.json", `{}`, `{"loggedInUsers":[{"host":"https://a.test","login":"a"}]}`,
			`{}`, `{"loggedInUsers":[{"host":"https://a.test","login":"a"}]}`},
	} {
		owner, file, _ := strings.Cut(c.file, " ")
		got, err := mergeOf(owner, file)([]byte(c.users), []byte(c.sessions), []byte(c.users))
		if err != nil || compact(got.Real) != c.saved || orEmpty(got.Held.After) != c.held {
			t.Errorf("%s: saved %s, and held %s: %v", name, compact(got.Real), compact(got.Held.After), err)
		}
	}
}

func TestAnUndoneChangeIsHeldToo(t *testing.T) {
	users := []byte(`{"permissions":{"deny":["a"]}}`)
	got, err := mergeOf("claude", "settings.json")(users, []byte(`{"permissions":{"deny":[]}}`), users)
	if err != nil || compact(got.Private) != string(users) || compact(got.Undone.After) != `{"permissions":{"deny":[]}}` || got.Held.After != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyAProgramThatReadsCommentsGetsThem(t *testing.T) {
	const users = "// Mine.\n{\n  \"ui\": {\"theme\": \"a\"}, // Dark.\n  \"other\": 1 // Last.\n}\n"
	sessions := []byte(`{"ui":{"theme":"b"},"other":1,"model":{"name":"m"},"mcpServers":{"a":{"command":"b"}}}`)
	got, err := mergeOf("gemini", "settings.json")([]byte(users), sessions, []byte(users))
	if want := "// Mine.\n{\n  \"ui\": {\"theme\": \"b\"}, // Dark.\n  \"other\": 1, // Last.\n\"model\":{\"name\":\"m\"}\n}\n"; err != nil || string(got.Real) != want {
		t.Errorf("got %q, %v", got.Real, err)
	}
	if _, err := mergeOf("claude", "settings.json")(nil, []byte(users), nil); err == nil {
		t.Error("Claude Code's settings must be plain JSON")
	}
}

func TestTOMLKeepsItsLayout(t *testing.T) {
	for name, c := range map[string]struct{ users, sessions, want string }{
		"a value":         {"# Mine.\nmodel = 'a' # Best.\n", "model = 'b'", "# Mine.\nmodel = \"b\" # Best.\n"},
		"a key at top":    {"# Mine.\n[tui] # Look.\na = 1\n", "model = 'b'\ntui.a = 1", "model = \"b\"\n# Mine.\n[tui] # Look.\na = 1\n"},
		"in a table":      {"[tui]\na = 1\n\n[other]\nb = 2", "tui = {a = 1, c = true}\nother.b = 2", "[tui]\na = 1\nc = true\n\n[other]\nb = 2\n"},
		"beside dots":     {"tui.a = 1\n[other]\n", "[other]\n[tui]\na = 1\nb = 2", "tui.a = 1\ntui.b = 2\n[other]\n"},
		"a new table":     {"a = 1\r\n", "a = 1\nprojects.'/a b'.trust = 'x'", "a = 1\r\n\r\n[projects.\"/a b\"]\r\ntrust = \"x\"\r\n"},
		"above a table":   {"[tui.nux]\na = 1\n", "tui = {theme = 'a', nux.a = 1}", "[tui.nux]\na = 1\n\n[tui]\ntheme = \"a\"\n"},
		"an inline table": {"tui = {a = 1} # Look.\n", "tui = {a = 1, b = [2]}", "tui = { a = 1, b = [2] } # Look.\n"},
		"a removed table": {"a = 1\n[s.x]\nc = 'a'\n# Mine.\n[s.y]\nc = 'b'\n", "a = 1\ns.y.c = 'b'", "a = 1\n# Mine.\n[s.y]\nc = 'b'\n"},
		"a list":          {"[[l]]\na = 1\n", "[[l]]\na = 1\n[[l]]\na = 2", "l = [{ a = 1 }, { a = 2 }]\n"},
		"a long string":   {"a = '''\n[b]\n'''\n", "a = '''\n[b]\n'''\nc = \"\\n[d]\"", "a = '''\n[b]\n'''\nc = \"\\n[d]\"\n"},
		"only the layout": {"\ufeffa = 1.0 # One.\n", "a=1.0", "\ufeffa = 1.0 # One.\n"},
	} {
		got, err := AllKeys(table.File{Format: table.TOML})([]byte(c.users), []byte(c.sessions), []byte(c.users))
		if err != nil || string(got.Real) != c.want {
			t.Errorf("%s: got %q, %v", name, got.Real, err)
		}
	}
}

// Whatever the copy holds, the real file keeps its comment and its server, and gets no other.
func FuzzTOML(f *testing.F) {
	for _, seed := range []string{"model = '''\n[mcp_servers.b]'''", "tui = {theme = 'a'}\n[mcp_servers.b]\nc = 1", "[[tui]]\n", "[notice.model_migrations]\n'' = 2026-01-01"} {
		f.Add([]byte(seed))
	}
	users := []byte("# Mine.\nmodel = 'a'\ntui.theme = 'b'\n[mcp_servers.a]\ncommand = 'c'\n")
	f.Fuzz(func(t *testing.T, private []byte) {
		got, err := mergeOf("codex", "config.toml")(users, private, users)
		if err != nil {
			return
		}
		saved, err := parseTOML(got.Real)
		if err != nil || string(saved.values["mcp_servers"]) != `{"a":{"command":"c"}}` || !strings.Contains(string(got.Real), "# Mine.\n") {
			t.Errorf("%q gave %q, %v", private, got.Real, err)
		}
	})
}
