package opencode

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMergeContentKeepsTheOrderOfTheUsersRules(t *testing.T) {
	const rules = `{"bash":{"z *":"deny","a <*":"allow"}}`
	got, err := mergeContent("// Mine.\n"+`{"permission":`+rules+`,"plugin":["own"],}`, "/bin/nd7-exec", "/a b/p.js")
	if want := `{"permission":` + rules + `,"plugin":["own","file:///a%20b/p.js"],"shell":"/bin/nd7-exec"}`; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func FuzzMergeContentSetsTheShell(f *testing.F) {
	for _, own := range []string{"", "null", "[", `{"shell":"/bin/sh","plugin":null}`, `{"plugin":1}`} {
		f.Add(own)
	}
	f.Fuzz(func(t *testing.T, own string) {
		merged, err := mergeContent(own, "/exit", "/plugin.js")
		if err != nil {
			return
		}
		var keys map[string]json.RawMessage
		if json.Unmarshal([]byte(merged), &keys) != nil || string(keys["shell"]) != `"/exit"` || !strings.HasSuffix(string(keys["plugin"]), `"file:///plugin.js"]`) {
			t.Errorf("%q became %q", own, merged)
		}
	})
}
