package table

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEachEntryIsWhole(t *testing.T) {
	for _, f := range All() {
		local := !slices.ContainsFunc(f.Paths, func(name string) bool { return !filepath.IsLocal(name) })
		if f.Owner == "" || len(f.Paths) == 0 || !local || !slices.Contains([]Place{InProject, InAgent, InGit}, f.In) {
			t.Errorf("%+v lacks an owner, a place or local paths", f)
		}
		if !slices.Contains([]Format{Text, JSON, Git, TOML}, f.Format) || (f.Format == Text && f.Harmless != nil) {
			t.Errorf("%v has the format %q", f.Paths, f.Format)
		}
	}
}

func TestAllowsJSON(t *testing.T) {
	keys := Keys{
		"on": {Kind: Boolean}, "projects.*.cost": {Kind: Number}, `editor\.*`: {Kind: Short}, "cache": {Kind: Anything},
		"plugin": {Kind: Version}, "mode": {OneOf: []string{"dark"}},
	}
	for _, c := range []struct{ key, allowed, refused string }{
		{"on", "true", `"true"`},
		{"projects /a.b cost", "-1.5", `"1"`},
		{"editor.tabSize", `"a"`, `["a"]`},
		{"editor.tabSize", "null", `"` + strings.Repeat("a", maxShort) + `"`},
		{"plugin", `"1.2.3"`, `"file:../a"`},
		{"plugin", `"1"`, `".."`},
		{"mode", `"dark"`, `"darker"`},
	} {
		key := strings.Fields(c.key)
		if !keys.AllowsJSON(key, []byte(c.allowed)) || !keys.AllowsJSON(key, nil) || keys.AllowsJSON(key, []byte(c.refused)) {
			t.Errorf("%s must take %s and its removal, and not %s", c.key, c.allowed, c.refused)
		}
	}
	for key, want := range map[string]bool{"cache a b": true, "on a": false, "only": false, "projects a": false, "projects.a.cost": false, "editor tabSize": false} {
		if keys.AllowsJSON(strings.Fields(key), nil) != want {
			t.Errorf("%s: want %v", key, want)
		}
	}
}
