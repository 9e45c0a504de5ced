package codex

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

func FuzzTOMLStringStaysText(f *testing.F) {
	f.Add("a \"b\" \\u0041\n\x7f é")
	f.Fuzz(func(t *testing.T, text string) {
		var decoded map[string]string
		err := toml.Unmarshal([]byte("key="+tomlString(text)), &decoded)
		if err != nil || len(decoded) != 1 || (utf8.ValidString(text) && decoded["key"] != text) {
			t.Errorf("%q became %q: %v", text, decoded, err)
		}
	})
}

func TestOptionsOverrideTheProfileAndThatTheConfig(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]string{"config.toml": "config", "work.config.toml": "profile"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("sandbox_mode = '"+mode+"'"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"": "config", "--ignore-user-config": "", "-p work": "profile",
		"-p work -c sandbox_mode=bare": "bare", `--config=sandbox_mode="quoted" -p work`: "quoted",
	} {
		c, err := loadConfig(dir, Spec.Syntax.Split(strings.Fields(line)))
		if got := c.SandboxMode; got != want || err != nil {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}
