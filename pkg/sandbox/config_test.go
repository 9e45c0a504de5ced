package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMistypedProjectInTheConfigIsReported(t *testing.T) {
	if out, code := runInside(t, Options{}, "true"); code != 0 || strings.Contains(out, "~/typo") {
		t.Fatalf("without a config, the status is %d and the output %q", code, out)
	}
	config := filepath.Join(os.Getenv("HOME"), ".nd7", "config.yaml")
	if err := os.WriteFile(config, []byte("projects:\n  - path: ~/typo\n    network: off\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Remove(config) })
	if out, code := runInside(t, Options{}, "true"); code != 0 || !strings.Contains(out, "~/typo does not exist") {
		t.Errorf("the status is %d and the output %q, with no warning", code, out)
	}
}

func TestAnEmptyProgramNameIsAnError(t *testing.T) {
	if err := Command(t.Context(), Options{}, "").Run(); err == nil || !strings.Contains(err.Error(), "name is empty") {
		t.Errorf("got %v", err)
	}
}
