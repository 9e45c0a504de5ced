package install

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/codesign"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// The real nd7-exec for macOS, as Go's linker signs it and then with the flag that codesign sets.
func TestTheExitNeedsTheHardenedRuntime(t *testing.T) {
	dir := t.TempDir()
	exit := filepath.Join(dir, ExitName)
	build := exec.Command("go", "build", "-trimpath", "-o", exit, "../../../cmd/nd7-exec")
	build.Env = append(os.Environ(), "GOOS=darwin", "GOARCH=arm64", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	plain, _ := os.ReadFile(exit)
	parts, err := codesign.Read(bytes.NewReader(plain))
	if err != nil {
		t.Fatal(err)
	}
	imports, _ := parts[0].ImportedSymbols()
	for _, symbol := range []string{"_sandbox_init_with_parameters", "_sandbox_free_error", "_sandbox_check"} {
		if !slices.Contains(imports, symbol) {
			t.Errorf("%s is not imported", symbol)
		}
	}
	signature := parts[0].Signature
	hardened := bytes.Clone(plain)
	binary.BigEndian.PutUint32(hardened[signature.DirectoryOffset+codesign.FlagsOffset:], signature.Flags|codesign.FlagRuntime)
	for cause, content := range map[string][]byte{
		"":                             hardened,
		"without the hardened runtime": plain,
		"damaged":                      hardened[:signature.DirectoryOffset+20],
		"not a Mach-O file":            []byte("#!/bin/sh\n"),
	} {
		_, _, _ = os.WriteFile(exit, content, 0o755), os.Chmod(exit, 0o755), os.Chmod(dir, 0o755)
		switch err := Check(exit, policy.Darwin); {
		case err == nil && cause == "":
		case err == nil || cause == "" || !strings.Contains(err.Error(), cause):
			t.Errorf("got %v, want %q", err, cause)
		case ui.AsNote(err).Hints[0] != "codesign -f -s - -o runtime "+exit:
			t.Errorf("the remedy is %q", ui.AsNote(err).Hints)
		}
	}
}
