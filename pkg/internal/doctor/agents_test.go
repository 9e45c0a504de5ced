package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
)

func TestTheVersionOfAnAgent(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	for _, name := range []string{"claude", "codex"} {
		if err := os.WriteFile(filepath.Join(bin, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		agent, project, prints string
		status                 Status
		detail                 string
	}{
		{"codex", "/project", "Tool 1.2\nAn update is available.", OK, `"Tool 1.2" at `},
		{"claude", "/project", "2.1.278 (Claude Code)", OK, `"2.1.278 (Claude Code)" at `},
		{"claude", "/project", "2.1.277 (Claude Code)", Warn, "tested with 2.1.278"},
		{"claude", bin, "2.1.278 (Claude Code)", Warn, "lies in this project"},
		{"gemini", "/project", "1", Warn, "is not on PATH"},
	} {
		d := Doctor{Tools: answers{c.agent: c.prints}}
		d.Home = "/home/user"
		d.Dir = c.project
		if got := d.version(registry.Named(c.agent)); got.Status != c.status || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
