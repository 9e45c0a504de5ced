package probe

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestOnlyENOENTLooksLikeAMissingFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	err := os.WriteFile(file, nil, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		filepath.Join(dir, "missing"): "",
		file:                          "can be seen",
		filepath.Join(file, "below"):  "not ENOENT",
	} {
		how, err := Request{}.try(policy.Action{Op: OpDistinguish, Path: name})
		if (err != nil) != (want == "") || !strings.Contains(how, want) {
			t.Errorf("%s: got %q and %v, want %q", name, how, err, want)
		}
	}
}

func TestAHereDocumentRunsOutsideASandbox(t *testing.T) {
	_, err := os.Stat("/bin/bash")
	if err != nil {
		t.Skip("there is no /bin/bash")
	}
	how, err := Request{}.try(policy.Action{Op: policy.OpHereDocument})
	if how != "" || err != nil {
		t.Errorf("got %q and %v", how, err)
	}
}
