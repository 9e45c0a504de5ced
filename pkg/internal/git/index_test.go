package git

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTrackedReadsEachIndexFormat(t *testing.T) {
	long := "a/" + strings.Repeat("x", 200)
	for name, c := range map[string]struct{ init, then string }{
		"version 2": {"", "true"},
		"version 3": {"", "git update-index --skip-worktree .env"},
		"version 4": {"", "git update-index --index-version 4"},
		"split":     {"", "git update-index --split-index"},
		"sha256":    {"--object-format=sha256", "true"},
	} {
		root := t.TempDir()
		cmd := exec.CommandContext(t.Context(), "sh", "-c", "git init -q "+c.init+" && mkdir a && touch .env z "+long+" && git add . && touch other && "+c.then)
		cmd.Dir, cmd.Env = root, []string{"HOME=" + root, "PATH=/usr/bin:/bin"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", name, err, out)
		}
		var got []string
		err := At(root).Tracked(func(file string) { got = append(got, file) })
		if want := []string{".env", long, "z"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}
