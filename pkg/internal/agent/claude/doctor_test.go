package claude

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// printing is Tools whose every program prints one text.
type printing string

func (p printing) Output(string, ...string) (string, error) { return string(p), nil }

func TestKnownVersions(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := os.WriteFile(filepath.Join(dir, "claude"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	host := agent.Host{Dir: "/project", Resolve: filepath.Clean}
	for output, known := range map[printing]bool{"2.1.278 (Claude Code)": true, "2.1.1000": true, "2.1.277": false, "2.2.300": false, "what": false} {
		if got := checkVersion(host, output); (got.Fix == "") != known {
			t.Errorf("%s: %+v", output, got)
		}
	}
}
